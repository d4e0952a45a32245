#ifndef BASE_SHELL_H
#define BASE_SHELL_H

// Adds a space, `prefix`, and `word` in quotes if a shell needs them. `*line` may be NULL.
void shell_add_word(char **line, const char *prefix, const char *word);

#endif
