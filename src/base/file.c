#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"

struct file_chunk {
    char bytes[65536];
};

static struct error *read_pieces(FILE *file, size_t limit, struct file_chunk **pieces)
{
    for (size_t count = 0;; count++) {
        *pieces = grow(*pieces, count, sizeof **pieces);
        char *bytes = (*pieces)[count].bytes;
        size_t got = fread(bytes, 1, sizeof **pieces, file);
        if (ferror(file))
            return fail(CODE_USAGE, "%s", strerror(errno));
        if (memchr(bytes, '\0', got))
            return fail(CODE_USAGE, "not a plain text file; save it as ASCII or UTF-8");
        if (count * sizeof **pieces + got > limit)
            return fail(CODE_USAGE, "larger than the limit of %s", size_label(limit).text);
        if (got < sizeof **pieces) {
            bytes[got] = '\0';
            return NULL;
        }
    }
}

struct error *file_read_text(const char *path, size_t limit, char **text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(CODE_USAGE, "%s: %s", path, strerror(errno));
    struct file_chunk *pieces = NULL;
    struct error *error = read_pieces(file, limit, &pieces);
    fclose(file);
    if (error) {
        free(pieces);
        return error_context(error, "%s", path);
    }
    *text = (char *)pieces;
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, strlen(*text + 3) + 1);
    return NULL;
}

char *next_line(char **rest)
{
    char *line = *rest;
    if (!line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1) : NULL;
    *end = '\0';
    return line;
}

bool file_peek(char *text, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *path = text_vformat(path_format, arguments);
    va_end(arguments);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    text[0] = '\0';
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, text, size - 1);
    close(descriptor);
    if (length < 0)
        return false;
    text[length - (length > 0 && text[length - 1] == '\n')] = '\0';
    return true;
}

size_t file_peek_number(const char *folder, const char *name, const char *key, int base,
                        size_t absent)
{
    char text[8192], *rest = text;
    file_peek(text, sizeof text, "%s/%s", folder, name);
    for (char *line; (line = next_line(&rest));) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *start = line + strlen(key), *end;
        size_t number = strtoull(start, &end, base);
        return end == start ? absent : number;
    }
    return absent;
}

bool file_write_all(int descriptor, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(descriptor, text, left);
        if (written >= 0) {
            text += written;
            left -= (size_t)written;
        } else if (errno == EAGAIN) {
            // Launchers may hand over a non-blocking pipe.
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

// Devices and pipes hold nothing that could be overwritten.
int file_open_new(const char *path)
{
    struct stat status;
    bool stream = stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));
    return open(path, O_WRONLY | O_CLOEXEC | (stream ? 0 : O_CREAT | O_EXCL), 0666);
}

bool file_is_regular(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

struct error *file_write_error(const char *path)
{
    return fail(CODE_INTERNAL, "cannot write %s: %s", path, strerror(errno));
}

struct error *file_create(const char *path, int *descriptor)
{
    *descriptor = file_open_new(path);
    if (*descriptor < 0 && errno == EEXIST)
        return fail(CODE_USAGE, "%s exists, and is never overwritten: give another name", path);
    return *descriptor < 0 ? file_write_error(path) : NULL;
}

struct error *file_finish(int *descriptor, const char *path, const char *text)
{
    struct error *error = file_write_all(*descriptor, text) ? NULL : file_write_error(path);
    if (close(*descriptor) != 0 && !error)
        error = file_write_error(path);
    *descriptor = -1;
    return error;
}

struct error *file_replace(const char *path, const char *text)
{
    char *partial = text_format("%s.XXXXXX", path);
    int descriptor = mkostemp(partial, O_CLOEXEC);
    struct error *error = descriptor < 0 ? file_write_error(path) : NULL;
    if (!error) {
        fchmod(descriptor, 0644); // its reader is usually another user
        error = file_finish(&descriptor, path, text);
        if (!error && rename(partial, path) != 0)
            error = file_write_error(path);
        if (error)
            unlink(partial);
    }
    free(partial);
    return error;
}
