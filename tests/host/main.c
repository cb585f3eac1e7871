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
    int level = section_log_level(&config->service, LOG_INFO);
    double retry_delay = atof(section_get(&config->service, "Scheduler.Base", "5"));

    log_open(section_get(&config->service, "Log_File", NULL));
    say(LOG_INFO, "[stand-in host] pid=%d", getpid());
    for (int i = 0; i < config->output_count; i++) {
        instances[i] = plugin_instantiate(plugin, &config->outputs[i], section_log_level(&config->outputs[i], level));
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
        outputs[i] = output_start(i, instances[i], &config->outputs[i], retry_delay);
    }
    store_open(section_get(&config->service, "storage.path", NULL), dispatch);
    say(LOG_INFO, "[engine] started");
}

static void stop(struct plugin *plugin)
{
    time_t deadline = time(NULL) + atoi(section_get(&config->service, "Grace", "5"));

    for (int i = 0; i < config->output_count; i++) {
        output_run_on_engine(outputs[i]);
        while (output_busy(outputs[i]) && time(NULL) <= deadline) {
            poll(NULL, 0, TICK_MS);
        }
    }
    for (int i = 0; i < config->output_count; i++) {
        output_stop(outputs[i]);
    }
    plugin_unregister(plugin);
    config_free(config);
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
    if (strcasecmp(section_get(&config->service, "Daemon", "Off"), "On") == 0) {
        become_daemon();
    }
    start(plugin);

    while (!stop_asked) {
        if (reload_asked) {
            struct plugin *old = plugin;

            reload_asked = 0;
            plugin = plugin_register(plugin_path);
            stop(old);
            config = config_read(config_path);
            start(plugin);
        }
        for (int i = 0; i < config->output_count; i++) {
            output_run_on_engine(outputs[i]);
        }
        receive();
    }
    stop(plugin);
    return EXIT_SUCCESS;
}
