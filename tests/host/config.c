#include "host.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && isspace((unsigned char) end[-1])) {
        *--end = '\0';
    }
    return text + strspn(text, " \t");
}

static struct section *open_section(struct config *config, const char *heading)
{
    if (strcasecmp(heading, "[SERVICE]") == 0) {
        return &config->service;
    }
    if (strcasecmp(heading, "[OUTPUT]") != 0) {
        return NULL;
    }
    if (config->output_count == MAX_OUTPUTS) {
        die("[config] more than %d outputs", MAX_OUTPUTS);
    }
    return &config->outputs[config->output_count++];
}

static void add_key(struct section *section, char *line)
{
    size_t key_size = strcspn(line, " \t");

    if (section->count == MAX_KEYS) {
        die("[config] more than %d keys in a section", MAX_KEYS);
    }
    section->keys[section->count] = must(strndup(line, key_size));
    section->values[section->count++] = must(strdup(trim(line + key_size)));
}

struct config *config_read(const char *path)
{
    struct config *config = must(calloc(1, sizeof *config));
    struct section *section = NULL;
    FILE *file = must(fopen(path, "r"));
    char *buffer = NULL;
    size_t capacity = 0;

    while (getline(&buffer, &capacity, file) >= 0) {
        char *line = trim(buffer);

        if (*line == '[') {
            section = open_section(config, line);
        } else if (section && *line != '\0' && *line != '#') {
            add_key(section, line);
        }
    }
    free(buffer);
    fclose(file);
    config->storage_path = section_get(&config->service, "storage.path", NULL);
    config->storage_sync = section_get(&config->service, "storage.sync", NULL);
    for (int i = 0; i < config->output_count; i++) {
        const char *name = section_get(&config->outputs[i], "Name", "");

        if (strcasecmp(name, "sluice") != 0) {
            say(LOG_ERROR, "[config] there is no output plugin named '%s'", name);
            config_free(config);
            return NULL;
        }
    }
    return config;
}

static void section_free(struct section *section)
{
    for (int i = 0; i < section->count; i++) {
        free(section->keys[i]);
        free(section->values[i]);
    }
}

void config_free(struct config *config)
{
    section_free(&config->service);
    for (int i = 0; i < config->output_count; i++) {
        section_free(&config->outputs[i]);
    }
    free(config);
}

/* Letter case is ignored, and of a repeated key only the first is seen. */
const char *section_get(const struct section *section, const char *key, const char *fallback)
{
    for (int i = 0; i < section->count; i++) {
        if (strcasecmp(section->keys[i], key) == 0) {
            return section->values[i];
        }
    }
    return fallback;
}

int section_log_level(const struct section *section, int fallback)
{
    static const char *const names[] = {"off", "error", "warn", "info", "debug", "trace"};

    for (int level = LOG_OFF; level <= LOG_TRACE; level++) {
        if (strcasecmp(section_get(section, "Log_Level", ""), names[level]) == 0) {
            return level;
        }
    }
    return fallback;
}
