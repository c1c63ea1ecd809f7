// Unwinds and names the stacks of this very process, and of a child that sleeps.
#include "collector/symbols/short_name.h"
#include "collector/symbols/unwind.h"

#include <dlfcn.h>
#include <glib.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cmocka.h>

#define NOT_INLINED [[gnu::noinline, gnu::noclone]]
#define UNOPTIMISED [[gnu::optimize("O0", "no-omit-frame-pointer"), gnu::no_sanitize("address")]]

static struct symbols *symbols;
static struct native_process *self;

static struct {
    struct native_registers registers;
    struct stack_copy stack;
    uint8_t bytes[64 << 10];
} sample;

const int uvtrace_test_constant_a = 1, uvtrace_test_constant_b = 2;

static void copy_stack(pid_t pid, uint64_t sp) {
    const struct iovec to = {sample.bytes, sizeof sample.bytes}, from = {(void *)sp, to.iov_len};
    const long size = syscall(SYS_process_vm_readv, pid, &to, 1L, &from, 1L, 0L);
    assert_true(size > 0);
    sample.stack = (struct stack_copy){sp, sample.bytes, (size_t)size};
}

NOT_INLINED static void take_sample() {
    ucontext_t context;
    getcontext(&context);
    const greg_t *saved = context.uc_mcontext.gregs;
    sample.registers = (struct native_registers){.after_call = true};
    native_register_set(&sample.registers, NATIVE_PC, (uint64_t)saved[REG_RIP]);
    native_register_set(&sample.registers, NATIVE_SP, (uint64_t)saved[REG_RSP]);
    native_register_set(&sample.registers, NATIVE_FP, (uint64_t)saved[REG_RBP]);
    copy_stack(getpid(), (uint64_t)saved[REG_RSP]);
    __asm__ volatile(""); // Not a tail call.
}

// The application's functions in the sample, innermost first, each followed by a space.
static char *unwind_sample(struct native_process *process, enum native_stop *stop) {
    struct native_step steps[64];
    const size_t count =
        native_unwind(process, &sample.registers, &sample.stack, steps, G_N_ELEMENTS(steps), stop);
    GString *names = g_string_new(nullptr);
    for (size_t i = 0; i < count; i++) {
        for (const struct native_frame *frame = native_describe(process, steps[i].pc); frame;
             frame = frame->inlined_into) {
            if (frame->owner == NATIVE_APPLICATION)
                g_string_append_printf(names, "%s ", frame->function);
        }
    }
    return g_string_free(names, FALSE);
}

static void assert_stack(struct native_process *process, const char *expected,
                         enum native_stop expected_stop) {
    enum native_stop stop;
    g_autofree char *names = unwind_sample(process, &stop);
    assert_string_equal(names, expected);
    assert_int_equal(stop, expected_stop);
}

static uint32_t inlined_line;

[[gnu::always_inline]] static inline void inlined_callee() {
    inlined_line = __LINE__ + 1;
    take_sample();
    __asm__ volatile("");
}

static void names_inlined_calls_with_their_lines(void **) {
    const uint32_t call_line = __LINE__ + 1;
    inlined_callee();
    struct native_step steps[2];
    enum native_stop stop;
    assert_int_equal(native_unwind(self, &sample.registers, &sample.stack, steps, 2, &stop), 2);
    assert_int_equal(stop, NATIVE_AT_CAPACITY);
    const struct native_frame *frame = native_describe(self, steps[1].pc);
    assert_string_equal(frame->function, "inlined_callee");
    assert_true(g_str_has_suffix(frame->file, "tests/unit/native_stacks.c"));
    assert_int_equal(frame->line, inlined_line);
    assert_string_equal(frame->inlined_into->function, __func__);
    assert_int_equal(frame->inlined_into->line, call_line);
    assert_null(frame->inlined_into->inlined_into);
}

static void on_signal(int) {
    take_sample();
    __asm__ volatile("");
}

static void crosses_signal_frames(void **) {
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
    assert_stack(self, "take_sample on_signal crosses_signal_frames main ", NATIVE_AT_OUTERMOST);
    __asm__ volatile("");
}

static void says_when_the_copy_ends(void **) {
    take_sample();
    sample.stack.size = 16;
    assert_stack(self, "take_sample ", NATIVE_AT_END_OF_COPY);
}

static void stops_at_generated_code_and_goes_on_beyond_it(void **) {
    // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    uint8_t *page =
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    ((void (*)(void (*)()))page)(take_sample);
    assert_stack(self, "take_sample ", NATIVE_AT_FOREIGN_CODE);
    assert_int_equal(sample.registers.value[NATIVE_PC], (uintptr_t)page + 6);
    assert_int_equal(native_owner_at(self, (uintptr_t)page), NATIVE_NO_MODULE);

    const uint64_t fp = sample.registers.value[NATIVE_FP];
    assert_true(stack_copy_word(&sample.stack, fp, &sample.registers.value[NATIVE_FP]));
    assert_true(stack_copy_word(&sample.stack, fp + 8, &sample.registers.value[NATIVE_PC]));
    sample.registers.value[NATIVE_SP] = fp + 16;
    assert_stack(self, "stops_at_generated_code_and_goes_on_beyond_it main ", NATIVE_AT_OUTERMOST);
    munmap(page, 4096);
}

NOT_INLINED UNOPTIMISED static void sleep_with_locals() {
    volatile uintptr_t decoys[40];
    for (size_t i = 0; i < G_N_ELEMENTS(decoys); i++)
        decoys[i] = (uintptr_t)take_sample + 8;
    pause();
}

NOT_INLINED UNOPTIMISED static void sleep_in_child() {
    sleep_with_locals();
    _exit(0);
}

static void read_sleeping_registers(pid_t child, uint64_t *sp, uint64_t *pc) {
    g_autofree char *path = g_strdup_printf("/proc/%d/syscall", child);
    for (;; g_usleep(1000)) {
        g_autofree char *text = nullptr;
        assert_true(g_file_get_contents(path, &text, nullptr, nullptr));
        g_auto(GStrv) words = g_strsplit(text, " ", 0);
        if (g_strv_length(words) == 9 && strcmp(words[0], G_STRINGIFY(SYS_pause)) == 0) {
            *sp = g_ascii_strtoull(words[7], nullptr, 16);
            *pc = g_ascii_strtoull(words[8], nullptr, 16);
            return;
        }
    }
}

static void needs_only_sp_and_pc_and_outlives_the_process(void **) {
    const pid_t child = fork();
    if (child == 0)
        sleep_in_child();
    uint64_t sp, pc;
    read_sleeping_registers(child, &sp, &pc);
    copy_stack(child, sp);
    struct error err;
    struct native_process *process = native_process_open(symbols, child, &err);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);

    sample.registers = (struct native_registers){};
    native_register_set(&sample.registers, NATIVE_SP, sp);
    native_register_set(&sample.registers, NATIVE_PC, pc);
    assert_string_equal(native_describe(process, pc)->function, "pause");
    assert_stack(process,
                 "sleep_with_locals sleep_in_child needs_only_sp_and_pc_and_outlives_the_process "
                 "main ",
                 NATIVE_AT_OUTERMOST);
    native_process_close(process);
    assert_null(native_process_open(symbols, child, &err));
    assert_non_null(strstr(err.text, "cannot read /proc/"));
}

static void survives_damaged_stacks(void **) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        take_sample();
        for (int swap = 0; swap < 40; swap++) {
            const size_t to = (size_t)g_rand_int_range(random, 0, 256) * 8;
            memmove(sample.bytes + to, sample.bytes + g_rand_int_range(random, 0, 256) * 8, 8);
        }
        enum native_stop stop;
        g_autofree char *names = unwind_sample(self, &stop);
        assert_true(g_str_has_prefix(names, "take_sample "));
    }
}

static void finds_a_library_loaded_later(void **) {
    void *library = dlopen("libformw.so.6", RTLD_NOW);
    assert_non_null(library);
    const uintptr_t function = (uintptr_t)dlsym(library, "new_form");
    for (int tries = 0; tries < 2000 && !native_describe(self, function); tries++)
        g_usleep(1000);
    assert_string_equal(native_describe(self, function + 1)->function, "new_form");
    assert_int_equal(native_owner_at(self, function), NATIVE_DEPENDENCY);

    Dl_info info;
    dladdr((void *)function, &info);
    const uint64_t offset = function - (uintptr_t)info.dli_fbase;
    assert_string_equal(symbols_function_at(symbols, "/", info.dli_fname, offset), "new_form");
    assert_string_equal(symbols_function_at(symbols, "/proc/self/root", info.dli_fname, offset),
                        "new_form");
    assert_int_equal(symbols_frame_at(symbols, "/", info.dli_fname, offset)->owner,
                     NATIVE_DEPENDENCY);
    assert_null(symbols_function_at(symbols, "/", info.dli_fname, 16));
    assert_null(symbols_function_at(symbols, "/", "/proc/self/status", offset));
    assert_null(symbols_function_at(symbols, "/", "/dev/null", offset));
    dlclose(library);
}

static void add_value(const char *name, uint64_t address, uint64_t size, void *sum) {
    assert_true(g_str_has_prefix(name, "uvtrace_test_constant_"));
    assert_int_equal(size, sizeof(int));
    *(int *)sum += *(const int *)address;
}

static void finds_symbols_by_name_and_prefix(void **) {
    int sum = 0;
    assert_int_equal(native_each_symbol(self, "uvtrace_test_constant_", false, add_value, &sum), 2);
    assert_int_equal(sum, 3);
    assert_int_equal(native_each_symbol(self, "uvtrace_test_constant_", true, add_value, &sum), 0);
    assert_int_equal(native_each_symbol(self, "uvtrace_test_constant_b", true, add_value, &sum), 1);
    assert_int_equal(sum, 3 + uvtrace_test_constant_b);
}

static void shortens_names(void **) {
    static const char *const cases[][2] = {
        {"uv__run_timers.part.0", "uv__run_timers"},
        {"nanosleep@@GLIBC_2.2.5", "nanosleep"},
        {"_ZN4node11Environment9RunTimersEP10uv_timer_s", "node::Environment::RunTimers"},
        {"_ZN4node12_GLOBAL__N_16Parser7ExecuteEPKcm.cold", "node::Parser::Execute"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
        {"_ZZN4node4Wrap4ReadEvENUlP11uv_stream_slE_4_FUNES2_l",
         "node::Wrap::Read::{lambda#1}::_FUN"},
        {"_ZZN4node4Wrap4ReadEvEN3$_18__invokeEP11uv_stream_sl",
         "node::Wrap::Read::{lambda#2}::__invoke"},
        {"_ZNK3BoxIiEclEv", "Box::operator()"},
        {"_ZN3BoxlsIiEEvT_", "Box::operator<<"},
        {"_Z4nameB5cxx11v", "name"},
        {"_ZN5addon4hash17h0123456789abcdefE", "addon::hash"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = short_function_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_inlined_calls_with_their_lines),
        cmocka_unit_test(crosses_signal_frames),
        cmocka_unit_test(says_when_the_copy_ends),
        cmocka_unit_test(stops_at_generated_code_and_goes_on_beyond_it),
        cmocka_unit_test(needs_only_sp_and_pc_and_outlives_the_process),
        cmocka_unit_test(survives_damaged_stacks),
        cmocka_unit_test(finds_a_library_loaded_later),
        cmocka_unit_test(finds_symbols_by_name_and_prefix),
        cmocka_unit_test(shortens_names),
    };
    struct error err;
    symbols = symbols_open();
    self = native_process_open(symbols, getpid(), &err);
    const int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    native_process_close(self);
    symbols_close(symbols);
    return failures;
}
