/*
 * Fluent Bit (3.2.3 to 5.1.1 at least) starts the Workers of a Go output twice, and stops only the
 * second set. After a reload, a timer in the first set reads the freed instance and crashes the agent.
 * So the host is told that there are no workers, and they are started once, just before the engine runs.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define MARKER 1936482665
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

/* The start of flb_ctx_t, which is public. */
struct library_context {
    int status;
    void *event_loop, *event_channel, *config;
};

struct postponed {
    void *instance;
    int *field, workers;
    int (*create_pool)(void *config, void *instance);
    int (*start_pool)(void *instance);
    void *config;
    struct postponed *next;
};

/* Both steps run on the engine's thread, which a failed start takes with it. */
static __thread struct postponed *waiting;

SLUICE_PRIVATE void *sluice_host_function(const char *name)
{
    void *self = dlopen(NULL, RTLD_LAZY), *function = dlsym(self, name);

    dlclose(self);
    return function;
}

/* The number has a setter but no getter, and its place moves between releases. Setting it shows the place. */
static int *find_workers(int *instance, int (*set)(void *, const char *, const char *), int *workers)
{
    size_t size = malloc_usable_size(instance);
    int *before = malloc(size), *field = NULL;

    if (!before) {
        return NULL;
    }
    memcpy(before, instance, size);
    set(instance, "workers", TEXT_OF(MARKER));
    for (size_t i = 0; i < size / sizeof(int) && !field; i++) {
        if (instance[i] == MARKER && before[i] != MARKER) {
            field = &instance[i];
            *workers = before[i];
        }
    }
    set(instance, "workers", "0");
    free(before);
    return field;
}

SLUICE_PRIVATE void sluice_postpone_workers(struct sluice_plugin *plugin)
{
    int (*set)(void *, const char *, const char *) = sluice_host_function("flb_output_set_property");
    struct library_context *(*context)(void) = sluice_host_function("flb_context_get");
    struct postponed *p = calloc(1, sizeof *p);

    if (p && set && context && context() &&
        (p->create_pool = sluice_host_function("flb_output_thread_pool_create")) &&
        (p->start_pool = sluice_host_function("flb_output_thread_pool_start")) &&
        (p->field = find_workers(plugin->instance, set, &p->workers))) {
        p->instance = plugin->instance;
        p->config = context()->config;
        p->next = waiting;
        waiting = p;
        return;
    }
    free(p);
}

SLUICE_PRIVATE void sluice_start_workers(void)
{
    for (struct postponed *p; (p = waiting); free(p)) {
        waiting = p->next;
        *p->field = p->workers;
        if (p->workers > 0 && p->create_pool(p->config, p->instance) == 0) {
            p->start_pool(p->instance);
        }
    }
}
