/*
 * A stand-in for Fluent Bit. It loads a Go output plugin through the same C
 * interface and treats it as Fluent Bit does, only more strictly.
 *
 *     host -e out_sluice.so -c fluent-bit.conf
 *
 * It reads the [SERVICE] and [OUTPUT] sections of a classic configuration.
 * Chunks come on standard input, each as "<size> <tag>\n" and its bytes, and
 * each is answered with a line on standard output once it is stored.
 */
#ifndef HOST_H
#define HOST_H

#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

enum log_level { LOG_OFF, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG, LOG_TRACE };
enum flush_result { FLUSH_ERROR, FLUSH_OK, FLUSH_RETRY };
enum { MAX_KEYS = 128, MAX_OUTPUTS = 16, MAX_WORKERS = 16, MAX_CHUNKS = 16384 };

/* log.c */
void log_open(const char *path);
void log_print(int level, const char *file, int line, const char *format, ...);
#define say(level, ...) log_print(level, NULL, 0, __VA_ARGS__)
_Noreturn void die(const char *format, ...);
void *must(void *allocated);

/* config.c */
struct section {
    int count;
    char *keys[MAX_KEYS], *values[MAX_KEYS];
};

struct config {
    const char *storage_path, *storage_sync; /* where service_configs says that they are */
    struct section service, outputs[MAX_OUTPUTS];
    int output_count;
};

/* Returns NULL, and logs why, if a section names a plugin other than sluice. */
struct config *config_read(const char *path);
void config_free(struct config *);
const char *section_get(const struct section *, const char *key, const char *fallback);
int section_log_level(const struct section *, int fallback);

/* store.c */
struct chunk {
    char *tag, *data, *file;
    size_t size;
    _Atomic int users;
    _Atomic bool unfinished; /* an output stopped before it was done: the file stays */
};

void store_open(const char *folder, void (*found)(struct chunk *));
struct chunk *store_receive(int descriptor);
void store_release(struct chunk *);
int store_count(void);

/* plugin.c */
struct plugin;

struct plugin_context {
    void *remote; /* the plugin sets it in Init, and gets it back in each later call */
    void *proxy;
};

struct plugin_instance {
    struct plugin *plugin;
    const struct section *keys;
    int log_level, retry_limit;
    char *match, *alias;
    struct plugin_context context;
    struct config *config;
};

struct plugin *plugin_register(const char *path);
void plugin_unregister(struct plugin *);
struct plugin_instance *plugin_instantiate(struct plugin *, struct config *, const struct section *keys);
bool plugin_init(struct plugin_instance *);
void plugin_pre_run(struct plugin_instance *);
int plugin_flush(struct plugin_instance *, const struct chunk *);
void plugin_exit(struct plugin_instance *);

/* exports.c */
void exports_use(struct config *);
int flb_output_set_property(struct plugin_instance *, const char *key, const char *value);

/* output.c */
struct output;

struct output *output_start(int number, struct plugin_instance *, double retry_delay);
void output_offer(struct output *, struct chunk *);
void output_run_on_engine(struct output *);
bool output_busy(struct output *, bool count_retries);
void output_stop(struct output *);

#endif
