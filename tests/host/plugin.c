/* The C interface between Fluent Bit and a Go output plugin. The layouts are Fluent Bit's. */
#include "host.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { KIND_OUTPUT = 2, LANGUAGE_GO = 11, KEY_PREFIX = 1, NEVER_MSGPACK = 0xc1, OLD_REGISTRATION_SIZE = 32 };

struct config_key {
    int type;
    char *name, *default_value;
    void *unused[10];
};

struct registration {
    int kind, language, flags;
    char *name, *description;
    int event_type;
    struct config_key *config_map;
};

struct api {
    const char *(*output_get_property)(const char *, struct plugin_instance *);
    void *input_get_property, *output_get_metrics, *input_get_metrics;
    void (*log_print)(int, const char *, int, const char *, ...);
    void *input_log_check;
    int (*output_log_check)(struct plugin_instance *, int);
};

/* One serves all instances and is rewritten before each Init, so a plugin must not keep it. */
struct init_argument {
    char *name;
    struct api *api;
    struct plugin_instance *instance;
    struct plugin_context *context;
};

struct plugin {
    struct registration *registration;
    void *library;
    struct api api;
    struct init_argument argument;
    int (*init)(struct init_argument *);
    int (*flush)(void *, const void *, size_t, char *);
    int (*exit)(void *);
};

static bool kept_by_host(const char *key)
{
    static const char *const keys[] = {
        "Name", "Match", "Host", "Port", "Alias", "Workers", "Retry_Limit", "Log_Level", "tls",
        "storage.total_limit_size", NULL,
    };

    for (int i = 0; keys[i]; i++) {
        if (strcasecmp(key, keys[i]) == 0) {
            return true;
        }
    }
    return false;
}

static const char *get_property(const char *key, struct plugin_instance *instance)
{
    return kept_by_host(key) ? NULL : section_get(instance->keys, key, NULL);
}

static bool in_config_map(const struct config_key *entry, const char *key)
{
    for (; entry->name; entry++) {
        size_t size = strlen(entry->name);

        if (strncasecmp(key, entry->name, size) == 0 && (key[size] != '\0') == (entry->type == KEY_PREFIX)) {
            return true;
        }
    }
    return false;
}

static int log_check(struct plugin_instance *instance, int level)
{
    return level <= instance->log_level;
}

static void *required_symbol(struct plugin *plugin, const char *name)
{
    void *symbol = dlsym(plugin->library, name);

    if (!symbol) {
        die("[proxy] the plugin lacks %s", name);
    }
    return symbol;
}

/*
 * Hosts before 4.2.3 allocate a smaller registration. What follows it on the heap is the size of the
 * next block, which stays the same for as long as that block is in use.
 */
static void check_old_registration(struct plugin *plugin)
{
    int (*fill_in)(void *) = required_symbol(plugin, "FLBPluginRegister");
    void (*unregister)(void *) = required_symbol(plugin, "FLBPluginUnregister");
    char *old, *next = must(calloc(1, OLD_REGISTRATION_SIZE));
    size_t next_size;
    volatile size_t *behind;

    /* The few blocks that have no neighbour are not freed, or they would be handed out again. */
    do {
        old = next;
        next = must(calloc(1, OLD_REGISTRATION_SIZE));
    } while (next != old + malloc_usable_size(old) + sizeof(size_t));
    behind = (size_t *) (old + malloc_usable_size(old));
    next_size = *behind;

    fill_in(old);
    if (*behind != next_size) {
        die("[proxy] the plugin wrote past a registration of %d bytes", OLD_REGISTRATION_SIZE);
    }
    if (memcmp(old, plugin->registration, OLD_REGISTRATION_SIZE) != 0) {
        die("[proxy] the plugin did not fill in a registration of %d bytes", OLD_REGISTRATION_SIZE);
    }
    unregister(old);
    free(old);
    free(next);
}

struct plugin *plugin_register(const char *path)
{
    struct plugin *plugin = must(calloc(1, sizeof *plugin));
    struct registration *registration = must(calloc(1, sizeof *registration));
    int (*fill_in)(struct registration *);

    plugin->library = dlopen(path, RTLD_LAZY);
    if (!plugin->library) {
        die("[proxy] %s", dlerror());
    }
    plugin->registration = registration;
    fill_in = required_symbol(plugin, "FLBPluginRegister");
    if (fill_in(registration) == -1) {
        die("[proxy] %s failed to register", path);
    }
    if (registration->kind != KIND_OUTPUT ||
        registration->language != LANGUAGE_GO || !registration->name || !registration->config_map) {
        die("[proxy] %s did not register as a Go output", path);
    }
    for (const struct config_key *entry = registration->config_map; entry->name; entry++) {
        if (entry->type == KEY_PREFIX && entry->default_value) {
            die("[config map] the prefix '%s' has a default", entry->name);
        }
    }
    check_old_registration(plugin);
    plugin->init = required_symbol(plugin, "FLBPluginInit");
    plugin->flush = required_symbol(plugin, "FLBPluginFlushCtx");
    plugin->exit = required_symbol(plugin, "FLBPluginExitCtx");
    plugin->api = (struct api) {
        .output_get_property = get_property, .log_print = log_print, .output_log_check = log_check,
    };
    return plugin;
}

void plugin_unregister(struct plugin *plugin)
{
    void (*unregister)(struct registration *) = dlsym(plugin->library, "FLBPluginUnregister");

    if (unregister) {
        unregister(plugin->registration);
    }
    free(plugin->registration);
    dlclose(plugin->library);
    free(plugin);
}

struct plugin_instance *plugin_instantiate(struct plugin *plugin, struct config *config, const struct section *keys)
{
    struct plugin_instance *instance = must(calloc(1, sizeof *instance));

    instance->plugin = plugin;
    instance->config = config;
    instance->keys = keys;
    instance->log_level = section_log_level(keys, section_log_level(&config->service, LOG_INFO));
    instance->retry_limit = 1;
    for (int i = 0; i < keys->count; i++) {
        if (!kept_by_host(keys->keys[i]) && !in_config_map(plugin->registration->config_map, keys->keys[i])) {
            die("[config] sluice: unknown configuration property '%s'", keys->keys[i]);
        }
        flb_output_set_property(instance, keys->keys[i], keys->values[i]);
    }
    return instance;
}

bool plugin_init(struct plugin_instance *instance)
{
    struct plugin *plugin = instance->plugin;

    plugin->argument = (struct init_argument) {plugin->registration->name, &plugin->api, instance, &instance->context};
    return plugin->init(&plugin->argument) > 0;
}

void plugin_pre_run(struct plugin_instance *instance)
{
    int (*pre_run)(int) = required_symbol(instance->plugin, "FLBPluginOutputPreRun");

    pre_run(1);
}

static char *lend(const char *bytes, size_t size)
{
    return memcpy(must(malloc(size + 1)), bytes, size);
}

/* A plugin that kept a pointer finds rubbish behind it from now on. */
static void take_back(char *lent, const char *original, size_t size)
{
    if (memcmp(lent, original, size) != 0) {
        die("[proxy] the plugin changed memory that it was lent");
    }
    memset(lent, NEVER_MSGPACK, size);
    __asm__ volatile("" : : "r"(lent) : "memory"); /* or the compiler drops a write before free */
    free(lent);
}

int plugin_flush(struct plugin_instance *instance, const struct chunk *chunk)
{
    size_t tag_size = strlen(chunk->tag) + 1;
    char *data = lend(chunk->data, chunk->size), *tag = lend(chunk->tag, tag_size);
    int result = instance->plugin->flush(instance->context.remote, data, chunk->size, tag);

    take_back(data, chunk->data, chunk->size);
    take_back(tag, chunk->tag, tag_size);
    return result;
}

/* Also called, with no context, for an instance whose Init never ran. */
void plugin_exit(struct plugin_instance *instance)
{
    instance->plugin->exit(instance->context.remote);
    free(instance->match);
    free(instance->alias);
    free(instance);
}
