/*
 * Fluent Bit (3.2.3 to 5.1.1 at least) starts the Workers of a Go output twice, and stops only the
 * second set. After a reload, a timer in the first set reads the freed instance and crashes the agent.
 * So the host is told that there are no workers, and they are started once, just before the engine runs.
 */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

#define MARKER 1936482665
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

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

/* The number has a setter but no getter, and its place moves between releases. Setting it shows the place. */
static int *find_workers(int *instance, int *workers)
{
    size_t size = malloc_usable_size(instance);
    int *before = malloc(size), *field = NULL;

    if (!before) {
        return NULL;
    }
    memcpy(before, instance, size);
    sluice_set_output_key(instance, "workers", TEXT_OF(MARKER));
    for (size_t i = 0; i < size / sizeof(int) && !field; i++) {
        if (instance[i] == MARKER && before[i] != MARKER) {
            field = &instance[i];
            *workers = before[i];
        }
    }
    sluice_set_output_key(instance, "workers", "0");
    free(before);
    return field;
}

SLUICE_PRIVATE int sluice_postpone_workers(struct sluice_plugin *plugin, int limit)
{
    struct postponed *p = calloc(1, sizeof *p);
    int configured;

    if (!p) {
        return 0;
    }
    p->instance = plugin->instance;
    p->config = sluice_host_config();
    p->create_pool = sluice_host_symbol("flb_output_thread_pool_create");
    p->start_pool = sluice_host_symbol("flb_output_thread_pool_start");
    if (p->config && p->create_pool && p->start_pool) {
        p->field = find_workers(plugin->instance, &p->workers);
    }
    if (!p->field) {
        free(p);
        return 0;
    }
    configured = p->workers;
    p->workers = configured < limit ? configured : limit;
    p->next = waiting;
    waiting = p;
    return configured;
}

SLUICE_PRIVATE void sluice_start_workers(void)
{
    while (waiting) {
        struct postponed *p = waiting;

        waiting = p->next;
        *p->field = p->workers;
        if (p->workers > 0 && p->create_pool(p->config, p->instance) == 0) {
            p->start_pool(p->instance);
        }
        free(p);
    }
}
