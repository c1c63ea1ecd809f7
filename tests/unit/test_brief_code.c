// Which callbacks are too quick to need a time stamp. A slow one taken for brief would hide a
// stall.
#include "tests/unit/random.h"
#include "tracer/x86_64/code.c"
#include "tracer/x86_64/decode.c"

enum { SLOT_AT = 32, CALLEE_AT = 48 };
static uint8_t image[64];

// The two that code.c takes from the rest of the shim.
void code_intercept_entry() {}

size_t module_readable_bytes(const struct module *module, const void *address) {
    const size_t offset = (uintptr_t)address - (uintptr_t)image;
    return offset < sizeof image ? sizeof image - offset : 0;
}

#define IS_BRIEF(code, callee) is_brief(code, sizeof(code) - 1, callee)

static bool is_brief(const char *code, size_t size, const void *callee) {
    const uint8_t *target = image + CALLEE_AT;
    memset(image, 0xcc, sizeof image);
    memcpy(image + SLOT_AT, &target, sizeof target);
    memcpy(image, code, size);
    return code_is_brief(nullptr, image, callee);
}

static void an_empty_function_is_brief(void **state) {
    assert_true(IS_BRIEF("\xc3", nullptr));
    assert_true(IS_BRIEF("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x5d\xc3", nullptr));
}

static void a_jump_is_brief_only_if_it_goes_to_the_known_callee(void **state) {
    static const char direct[] = "\x31\xf6\xe9\x29\0\0\0", by_slot[] = "\x31\xf6\xff\x25\x18\0\0\0";
    assert_true(IS_BRIEF(direct, image + CALLEE_AT));
    assert_true(IS_BRIEF(by_slot, image + CALLEE_AT));
    assert_false(IS_BRIEF(direct, image + CALLEE_AT + 1));
    assert_false(IS_BRIEF(by_slot, image + CALLEE_AT + 1));
    assert_false(IS_BRIEF(direct, nullptr));
    assert_false(IS_BRIEF("\xff\x25\0\0\0\x40", nullptr)); // Its slot is outside the module.
}

static void loops_calls_and_system_calls_are_not(void **state) {
    assert_false(IS_BRIEF("\x83\xe8\x01\x75\xfb\xc3", nullptr));
    assert_false(IS_BRIEF("\xe8\x2b\0\0\0\xc3", image + CALLEE_AT));
    assert_false(IS_BRIEF("\x0f\x05\xc3", nullptr));
    assert_false(code_is_brief(nullptr, image + sizeof image, nullptr));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_function_is_brief),
        cmocka_unit_test(a_jump_is_brief_only_if_it_goes_to_the_known_callee),
        cmocka_unit_test(loops_calls_and_system_calls_are_not)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
