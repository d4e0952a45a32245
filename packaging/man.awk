# Turns a --help text into a man page. Variables: page (its name), summary, release, see (other
# pages, with spaces between), and failures (a Markdown file whose first table is the exit codes).

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "", text)
    return "\\&" text
}

function end_block() {
    if (in_block)
        print ".fi\n.RE"
    in_block = 0
}

function section(title) {
    end_block()
    print ".SH " title
    heading = title
    after_gap = 0
}

function item(head, text) {
    print ".TP\n\\fB" escaped(head) "\\fR"
    sub(/^ +/, "", text)
    if (text != "")
        print escaped(text)
}

# A row of a list: a letter, a name and a value, of which only the name is always there, then the
# text. An option's value follows after one space; a switch's text after more.
function row(    head) {
    head = $1 ~ /^-.,$/ ? $1 " " $2 : $1
    if (heading == "OPTIONS" && match(substr($0, length(head) + 3), /^ [^ ]+/))
        head = substr($0, 3, length(head) + RLENGTH)
    item(head, substr($0, length(head) + 3))
}

function exit_status(    line, cells) {
    section("EXIT STATUS")
    while ((getline line < failures) > 0 && line !~ /^## /) {
        gsub(/\*/, "", line)
        if (line ~ /^\| [0-9]/ && split(line, cells, / ?\| ?/))
            item(cells[2], cells[3])
    }
}

function see_also(    pages, count, i) {
    section("SEE ALSO")
    count = split(see, pages, " ")
    for (i = 1; i <= count; i++)
        print ".BR " escaped(pages[i]) " (1)" (i < count ? "," : "")
    print ".PP\nThe manual is in\n.I share/doc/collbench\nunder the same prefix as this page."
}

NR == 1 {
    print ".TH " toupper(page) " 1 \"\" \"" release "\" \"collbench manual\"\n.nh\n.ad l"
    section("NAME")
    print substr(escaped(page), 3) " \\- " substr(escaped(summary), 3)
    section("SYNOPSIS")
    print escaped(substr($0, length("USAGE: ") + 1))
    next
}

/^$/ { after_gap = 1; next }

/^[A-Z][a-z]+( \[default\])?:$/ {
    section(toupper(substr($0, 1, match($0, /[ :]/) - 1)))
    if (/default/)
        print "Defaults are in brackets."
    next
}

/^  / && heading ~ /OPTIONS|ENVIRONMENT|COMMANDS/ {
    if (sub(/^   +/, ""))
        print escaped($0)
    else
        row()
    next
}

/^  / {
    if (!in_block)
        print ".RS 2\n.nf"
    in_block = 1
    print escaped(substr($0, 3))
    next
}

{
    end_block()
    if (heading == "SYNOPSIS")
        section("DESCRIPTION")
    else if (after_gap)
        print ".PP"
    after_gap = 0
    print escaped($0)
}

END {
    exit_status()
    see_also()
}
