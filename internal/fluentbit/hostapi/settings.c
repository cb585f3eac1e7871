/*
 * Reads the settings that Fluent Bit keeps for itself and does not offer to a Go plugin.
 * Their places move between releases, so none is assumed: the host's own exports show each one.
 * These functions may be called only from FLBPluginInit.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host.h"

/* The start of flb_ctx_t, which is public. */
struct library_context {
    int status;
    void *event_loop, *event_channel, *config;
};

/* An entry of the exported table service_configs, which ends with a NULL key. */
struct service_key {
    const char *key;
    int type;
    size_t offset;
};
enum { SERVICE_KEY_TEXT = 3 };

/* The start of Onigmo's public regex_t, and Fluent Bit's wrapper of it. */
struct onigmo_regex {
    const char *program;
    unsigned int size;
};
struct host_regex {
    struct onigmo_regex *compiled;
};

SLUICE_PRIVATE void *sluice_host_symbol(const char *name)
{
    void *self = dlopen(NULL, RTLD_LAZY);
    void *symbol = dlsym(self, name);

    dlclose(self);
    return symbol;
}

/* An input's own thread has no library context. Its scheduler holds the configuration just after the thread's event loop. */
static void *config_of_input_thread(void)
{
    void **(*get_scheduler)(void) = sluice_host_symbol("flb_sched_ctx_get");
    void *(*get_loop)(void) = sluice_host_symbol("flb_engine_evl_get");
    void **scheduler = get_scheduler ? get_scheduler() : NULL;
    void *loop = get_loop ? get_loop() : NULL;
    size_t words = scheduler && loop ? malloc_usable_size(scheduler) / sizeof *scheduler : 0;

    for (size_t i = 0; i + 1 < words; i++) {
        if (scheduler[i] == loop) {
            return scheduler[i + 1];
        }
    }
    return NULL;
}

SLUICE_PRIVATE void *sluice_host_config(void)
{
    struct library_context *(*get)(void) = sluice_host_symbol("flb_context_get");
    struct library_context *context = get ? get() : NULL;

    return context ? context->config : config_of_input_thread();
}

SLUICE_PRIVATE int sluice_service_text(const char *key, const char **value)
{
    const struct service_key *entry = sluice_host_symbol("service_configs");
    const char *config = sluice_host_config();

    for (; config && entry && entry->key; entry++) {
        if (strcasecmp(entry->key, key) == 0 && entry->type == SERVICE_KEY_TEXT) {
            memcpy(value, config + entry->offset, sizeof *value);
            return 1;
        }
    }
    return 0;
}

SLUICE_PRIVATE int sluice_set_output_key(void *instance, const char *key, const char *value)
{
    int (*set)(void *, const char *, const char *) = sluice_host_symbol("flb_output_set_property");

    return set && set(instance, key, value) == 0;
}

/*
 * Returns the pointer that the host stored in an output instance for a key, or NULL.
 *
 * There is a setter but no getter. So the key is set on a blank instance, and the one word that
 * changes shows its place. The blank has only what the setter reads, which is the link to the host's
 * configuration. release_name is the host's function that frees what the setter allocates.
 */
static void *output_field(void **instance, const char *key, const char *release_name)
{
    void (*release)(void *) = sluice_host_symbol(release_name);
    void *config = sluice_host_config();
    void **blank, *value = NULL;
    size_t words;
    int linked = 0;

    if (!release || !config) {
        return NULL;
    }
    words = malloc_usable_size(instance) / sizeof *instance;
    blank = calloc(words, sizeof *blank);
    if (!blank) {
        return NULL;
    }
    for (size_t i = 0; i < words; i++) {
        if (instance[i] == config) {
            blank[i] = config;
            linked = 1;
        }
    }
    if (linked && sluice_set_output_key(blank, key, "probe")) {
        size_t changed = 0, place = 0;

        for (size_t i = 0; i < words; i++) {
            if (blank[i] && blank[i] != config) {
                changed++;
                place = i;
            }
        }
        if (changed == 1) {
            value = instance[place];
            release(blank[place]);
        }
    }
    free(blank);
    return value;
}

SLUICE_PRIVATE const char *sluice_output_text(void *instance, const char *key)
{
    return output_field(instance, key, "flb_sds_destroy");
}

SLUICE_PRIVATE const char *sluice_match_regex_program(void *instance, unsigned int *size)
{
    struct host_regex *regex;

    /* Only Onigmo has this function, so it shows which engine the host uses. */
    if (!sluice_host_symbol("onig_search_gpos")) {
        return NULL;
    }
    regex = output_field(instance, "match_regex", "flb_regex_destroy");
    if (!regex) {
        return NULL;
    }
    *size = regex->compiled->size;
    return regex->compiled->program;
}
