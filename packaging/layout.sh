# shellcheck shell=bash disable=SC2034,SC2154
# Where things go under $root. The documents keep their places in the tree, so that links work.
bin=$root/bin
man=$root/share/man/man1
completions=$root/share/bash-completion/completions
doc=$root/share/doc/collbench
documents=(README.md CHANGELOG.md LICENSE doc/* examples/*)
