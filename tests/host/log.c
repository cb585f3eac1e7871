#include "host.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static FILE *destination;

/* Without a path the log goes to standard error. The first choice of file holds across reloads. */
void log_open(const char *path)
{
    if (path && !destination) {
        destination = must(fopen(path, "a"));
    }
}

static void write_line(int level, const char *format, va_list arguments)
{
    static const char *const names[] = {"", "error", "warn", "info", "debug", "trace"};
    FILE *file = destination ? destination : stderr;
    struct timespec now;
    struct tm parts;
    char stamp[32], *message;

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y/%m/%d %H:%M:%S", localtime_r(&now.tv_sec, &parts));
    if (vasprintf(&message, format, arguments) < 0) {
        abort();
    }
    fprintf(file, "[%s.%03ld] [%5s] %s\n", stamp, now.tv_nsec / 1000000, names[level], message);
    fflush(file);
    free(message);
}

/* As in Fluent Bit, it is for the caller to check the level. */
void log_print(int level, const char *file, int line, const char *format, ...)
{
    va_list arguments;

    (void) file, (void) line;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}

void die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(LOG_ERROR, format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void *must(void *allocated)
{
    if (!allocated) {
        die("[host] %m");
    }
    return allocated;
}
