// EMBED(name, "folder/file"), at the start of a line, defines `name` as that file's text.
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" EMBED_ROOT path                         \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const char name[] __attribute__((visibility("hidden")))
