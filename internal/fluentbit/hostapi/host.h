#ifndef SLUICE_HOST_H
#define SLUICE_HOST_H

/* Each plugin library has its own copy of such a function, and must not find the other's. */
#define SLUICE_PRIVATE __attribute__((visibility("hidden")))

/* An entry of a config map, which ends with a NULL name. */
struct sluice_config_key {
    int type;
    char *name;
    char *default_value;
    void *unused[10];
};

/* The registration struct of Fluent Bit 5.1.1. Earlier releases end it after description or event_type. */
struct sluice_registration {
    int type;
    int proxy;
    int flags;
    char *name;
    char *description;
    int event_type;
    struct sluice_config_key *config_map;
};

typedef void (*sluice_log_print)(int level, const char *file, int line, const char *format, ...);

/* The start of the host's table of functions, the same from 3.2.3 to 5.1.1. */
struct sluice_host_api {
    void *unused[3];
    void *(*input_metrics)(void *instance);
    sluice_log_print log_print;
    int (*input_logs_at)(void *instance, int level);
    int (*output_logs_at)(void *instance, int level);
};

/* The start of what FLBPluginInit receives, for inputs and outputs alike. */
struct sluice_plugin {
    char *name;
    struct sluice_host_api *api;
    void *instance;
    void *context;
};

/* Whether this process was forked after the library was loaded, and so has lost Go's threads. */
int sluice_forked(void);

/* Like sluice_forked, and tells the user what to do about it. */
int sluice_refuse_fork(struct sluice_plugin *plugin, const char *log_source);

/* Undoes what the host's handlers for SIGHUP and SIGCONT do to the Go runtime's. */
void sluice_reclaim_signals(void);

/* Lets a Go plugin that was loaded before this one preempt its goroutines. Called at each registration. */
void sluice_share_preemption(void);

/* Unmaps the library's read-only pages, at the first call. Those that are used again come back from the file's cache. */
void sluice_release_pages(void);

/* Returns a function or variable that the host's executable exports, as Fluent Bit does for plugins written in C, or NULL. */
void *sluice_host_symbol(const char *name);

/* Returns the host's configuration, or NULL. Only the thread that runs an Init can ask. */
void *sluice_host_config(void);

/* Gives the text of a [SERVICE] key, which is NULL if it is not set. Returns 0 if the host does not tell. */
int sluice_service_text(const char *key, const char **value);

/* Sets one of the host's own keys on an output instance. Returns 0 if it cannot. */
int sluice_set_output_key(void *instance, const char *key, const char *value);

/* Returns an output instance's "match" or "alias", or NULL. */
const char *sluice_output_text(void *instance, const char *key);

/* Returns the compiled form of an output instance's Match_Regex, or NULL. */
const char *sluice_match_regex_program(void *instance, unsigned int *size);

/* Together these keep the host from starting an output's Workers twice: one ends FLBPluginInit, the other is FLBPluginOutputPreRun. */
int sluice_postpone_workers(struct sluice_plugin *plugin, int limit);
void sluice_start_workers(void);

#endif
