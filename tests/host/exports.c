/* The few symbols of Fluent Bit's executable that the plugin looks up. They need -rdynamic. */
#include "host.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_TEXT = 3, KEY_OTHER = 4 };

const struct service_key {
    const char *key;
    int type;
    size_t offset;
} service_configs[] = {
    {"storage.path", KEY_TEXT, offsetof(struct config, storage_path)},
    {"storage.sync", KEY_TEXT, offsetof(struct config, storage_sync)},
    {NULL, KEY_OTHER, 0},
};

/* As in Fluent Bit, only the engine's thread has one. */
static __thread struct library_context {
    int status;
    void *event_loop, *event_channel;
    struct config *config;
} context;

void exports_use(struct config *config)
{
    context.config = config;
}

struct library_context *flb_context_get(void)
{
    return context.config ? &context : NULL;
}

void flb_sds_destroy(char *text)
{
    free(text);
}

static void set_text(char **field, const char *value)
{
    free(*field);
    *field = must(strdup(value));
}

int flb_output_set_property(struct plugin_instance *instance, const char *key, const char *value)
{
    if (!instance->config) {
        die("[output] a property was set on an instance without a configuration");
    }
    if (strcasecmp(key, "Match") == 0) {
        set_text(&instance->match, value);
    } else if (strcasecmp(key, "Alias") == 0) {
        set_text(&instance->alias, value);
    } else if (strcasecmp(key, "Retry_Limit") == 0) {
        bool unlimited = strcasecmp(value, "no_limits") == 0 || strcasecmp(value, "false") == 0;

        instance->retry_limit = unlimited ? INT_MAX : atoi(value);
    }
    return 0;
}
