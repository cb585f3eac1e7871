/* The engine: start, reload, signals and stop, in Fluent Bit's order. */
#include "host.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TICK_MS = 20 };

static volatile sig_atomic_t reload_asked, stop_asked;
static struct config *config;
static struct output *outputs[MAX_OUTPUTS];

static void install_handlers(void);

static void on_stop(int number)
{
    (void) number;
    stop_asked = 1;
}

static void on_fault(int number)
{
    static const char message[] = "[engine] caught signal (SIGSEGV or SIGFPE)\n";

    (void) number;
    (void) !write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

/* Fluent Bit installs all its handlers again here, over those that Go has put in since. */
static void on_hangup_or_continue(int number)
{
    install_handlers();
    reload_asked |= number == SIGHUP;
}

static void install_handlers(void)
{
    signal(SIGINT, on_stop);
    signal(SIGTERM, on_stop);
    signal(SIGHUP, on_hangup_or_continue);
    signal(SIGCONT, on_hangup_or_continue);
    signal(SIGSEGV, on_fault);
    signal(SIGFPE, on_fault);
}

/* The child has none of the threads that the Go runtime started when the plugin was loaded. */
static void become_daemon(void)
{
    pid_t child = fork();

    if (child != 0) {
        _exit(child > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    must(freopen("/dev/null", "w", stdout));
    must(freopen("/dev/null", "w", stderr));
}

static void dispatch(struct chunk *chunk)
{
    for (int i = 0; i < config->output_count; i++) {
        output_offer(outputs[i], chunk);
    }
    store_release(chunk);
}

static void start(struct plugin *plugin)
{
    struct plugin_instance *instances[MAX_OUTPUTS];
    double retry_delay = atof(section_get(&config->service, "Scheduler.Base", "5"));

    log_open(section_get(&config->service, "Log_File", NULL));
    say(LOG_INFO, "[stand-in host] pid=%d", getpid());
    exports_use(config);
    for (int i = 0; i < config->output_count; i++) {
        instances[i] = plugin_instantiate(plugin, config, &config->outputs[i]);
    }
    for (int i = 0; i < config->output_count; i++) {
        if (plugin_init(instances[i])) {
            continue;
        }
        for (int other = 0; other < config->output_count; other++) {
            if (other != i) {
                plugin_exit(instances[other]);
            }
        }
        die("[output] failed to initialize output %d", i);
    }
    for (int i = 0; i < config->output_count; i++) {
        plugin_pre_run(instances[i]);
        outputs[i] = output_start(i, instances[i], retry_delay);
    }
    store_open(config->storage_path, dispatch);
    say(LOG_INFO, "[engine] started");
}

/* A reload waits without limit, and for chunks in retry too. A stop waits for Grace. */
static void stop(struct plugin *plugin, bool reloading)
{
    time_t deadline = time(NULL) + atoi(section_get(&config->service, "Grace", "5"));
    const char *thread_safety = section_get(&config->service, "Hot_Reload.Ensure_Thread_Safety", "On");
    bool wait_for_all = reloading && strcasecmp(thread_safety, "Off") != 0;

    for (int i = 0; i < config->output_count; i++) {
        output_run_on_engine(outputs[i]);
        while (output_busy(outputs[i], wait_for_all) && (wait_for_all || time(NULL) <= deadline)) {
            poll(NULL, 0, TICK_MS);
            output_run_on_engine(outputs[i]);
        }
    }
    for (int i = 0; i < config->output_count; i++) {
        output_stop(outputs[i]);
    }
    plugin_unregister(plugin);
    config_free(config);
}

/* Returns the registration that is in use afterwards. An invalid configuration leaves the old one running. */
static struct plugin *reload(struct plugin *old, const char *plugin_path, const char *config_path)
{
    struct plugin *plugin = plugin_register(plugin_path);
    struct config *next = config_read(config_path);

    if (!next) {
        plugin_unregister(plugin);
        say(LOG_ERROR, "[reload] reloaded config is invalid. Reloading is halted");
        return old;
    }
    stop(old, true);
    config = next;
    start(plugin);
    return plugin;
}

/* While every task is taken, the input waits. */
static void receive(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    struct chunk *chunk;

    if (poll(&input, store_count() < MAX_CHUNKS, TICK_MS) <= 0) {
        return;
    }
    chunk = store_receive(STDIN_FILENO);
    if (!chunk) {
        stop_asked = 1;
        return;
    }
    dispatch(chunk);
    puts("stored");
    fflush(stdout);
}

int main(int count, char **arguments)
{
    const char *plugin_path, *config_path;
    struct plugin *plugin;

    if (count != 5 || strcmp(arguments[1], "-e") != 0 || strcmp(arguments[3], "-c") != 0) {
        die("usage: %s -e PLUGIN -c CONFIGURATION", arguments[0]);
    }
    plugin_path = arguments[2];
    config_path = arguments[4];

    install_handlers();
    plugin = plugin_register(plugin_path);
    config = config_read(config_path);
    if (!config) {
        return EXIT_FAILURE;
    }
    if (strcasecmp(section_get(&config->service, "Daemon", "Off"), "On") == 0) {
        become_daemon();
    }
    start(plugin);

    while (!stop_asked) {
        if (reload_asked) {
            reload_asked = 0;
            plugin = reload(plugin, plugin_path, config_path);
        }
        for (int i = 0; i < config->output_count; i++) {
            output_run_on_engine(outputs[i]);
        }
        receive();
    }
    stop(plugin, false);
    return EXIT_SUCCESS;
}
