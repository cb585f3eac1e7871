/* Chunks: in memory, and with storage.path also in files that outlast a reload or a kill. */
#include "host.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char *storage;
static _Atomic int chunk_count;

static bool read_exactly(int descriptor, char *into, size_t size)
{
    while (size > 0) {
        ssize_t got = read(descriptor, into, size);

        if (got <= 0) {
            return false;
        }
        into += got;
        size -= got;
    }
    return true;
}

/* A file has the same form as the input. A chunk that is cut short was never acknowledged. */
static struct chunk *read_chunk(int descriptor)
{
    char header[1024], *tag;
    size_t used = 0;
    struct chunk *chunk;

    do {
        if (used == sizeof header || !read_exactly(descriptor, &header[used], 1)) {
            return NULL;
        }
    } while (header[used++] != '\n');
    header[used - 1] = '\0';

    chunk = must(calloc(1, sizeof *chunk));
    chunk->size = strtoull(header, &tag, 10);
    chunk->tag = must(strdup(*tag ? tag + 1 : tag));
    chunk->data = must(malloc(chunk->size + 1));
    chunk->users = 1;
    chunk_count++;
    if (!read_exactly(descriptor, chunk->data, chunk->size)) {
        store_release(chunk);
        return NULL;
    }
    return chunk;
}

static void save(struct chunk *chunk)
{
    struct timespec now;
    FILE *file;

    clock_gettime(CLOCK_REALTIME, &now);
    if (asprintf(&chunk->file, "%s/%ld.%09ld.flb", storage, (long) now.tv_sec, now.tv_nsec) < 0) {
        die("[storage] %m");
    }
    file = must(fopen(chunk->file, "wx"));
    fprintf(file, "%zu %s\n", chunk->size, chunk->tag);
    if (fwrite(chunk->data, 1, chunk->size, file) != chunk->size || fclose(file) != 0) {
        die("[storage] %s: %m", chunk->file);
    }
}

/* Hands each chunk left in the folder to found, oldest first. The folder may be NULL. */
void store_open(const char *folder, void (*found)(struct chunk *))
{
    char pattern[4096];
    glob_t files;

    free(storage);
    storage = folder ? must(strdup(folder)) : NULL;
    if (!storage) {
        return;
    }
    snprintf(pattern, sizeof pattern, "%s/*.flb", storage);
    if (glob(pattern, 0, NULL, &files) != 0) {
        return;
    }
    for (size_t i = 0; i < files.gl_pathc; i++) {
        int descriptor = open(files.gl_pathv[i], O_RDONLY);
        struct chunk *chunk = read_chunk(descriptor);

        close(descriptor);
        if (chunk) {
            chunk->file = must(strdup(files.gl_pathv[i]));
            found(chunk);
        } else {
            unlink(files.gl_pathv[i]);
        }
    }
    globfree(&files);
}

/* Returns the next chunk with the caller as its one user, or NULL at the end of input. */
struct chunk *store_receive(int descriptor)
{
    struct chunk *chunk = read_chunk(descriptor);

    if (chunk && storage) {
        save(chunk);
    }
    return chunk;
}

void store_release(struct chunk *chunk)
{
    if (--chunk->users > 0) {
        return;
    }
    if (chunk->file && !chunk->unfinished) {
        unlink(chunk->file);
    }
    free(chunk->file);
    free(chunk->data);
    free(chunk->tag);
    free(chunk);
    chunk_count--;
}

int store_count(void)
{
    return chunk_count;
}
