// Lists that the linker assembles, so that a verb or an extension is one file and no more.
#pragma once

#define REGISTER(list, object)                                                                     \
    static const void *const registered_##object [[gnu::used, gnu::section(#list)]] = &(object)

// Declares the bounds of a list: pointers from __start_LIST up to __stop_LIST.
#define REGISTRY(list, type)                                                                       \
    [[gnu::weak, gnu::visibility("hidden")]] extern const type *const __start_##list[];            \
    [[gnu::weak, gnu::visibility("hidden")]] extern const type *const __stop_##list[]
