// loader ROUNDS PLUGIN...: in each round loads the plugins, runs each, and unloads them. They block
// in the last round.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PLUGINS = 4 };

int main(int count, char **arguments) {
    char **paths = arguments + 2;
    void *plugins[MAX_PLUGINS];
    for (int rounds = atoi(arguments[1]); rounds > 0; rounds--) {
        for (int i = 0; paths[i]; i++) {
            if (!(plugins[i] = dlopen(paths[i], RTLD_LAZY)))
                return 1;
        }
        for (int i = 0; paths[i]; i++) {
            void (*run_plugin)(int) = dlsym(plugins[i], "run_plugin");
            if (dlsym(plugins[i], "missing"))
                return 1;
            run_plugin(rounds == 1 ? 300 : 0);
            printf("dlerror kept: %d\n", dlerror() != nullptr);
        }
        for (int i = 0; paths[i]; i++)
            dlclose(plugins[i]);
        printf("unloaded: %d\n", !dlopen("libuv.so.1", RTLD_LAZY | RTLD_NOLOAD));
    }
    return 0;
}
