// The shim's instruction decoder against Zydis.
#include "tests/unit/random.h"
#include "tracer/x86_64/decode.c"

#include <Zydis/Zydis.h>

static enum flow flow_of(const ZydisDecodedInstruction *truth) {
    switch (truth->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        assert_int_not_equal(truth->meta.category, ZYDIS_CATEGORY_CALL);
        return FLOW_NEXT;
    }
}

static void agrees_with_zydis_on_all_that_it_accepts(void **state) {
    static const uint8_t prefixes[] = {0x48, 0x41, 0x4c, 0x66, 0x64, 0x0f};
    ZydisDecoder zydis;
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    int accepted = 0;
    for (int round = 0; round < 500000; round++) {
        uint8_t code[16];
        for (uint32_t i = 0, prefixed = random_below(4); i < sizeof code; i++)
            code[i] = i < prefixed ? prefixes[random_below(sizeof prefixes)] : random_bits();
        struct instruction ours;
        if (!decode_instruction(code, sizeof code, &ours))
            continue;
        accepted++;
        ZydisDecodedInstruction truth;
        assert_true(ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&zydis, nullptr, code, sizeof code, &truth)));
        assert_int_equal(ours.length, truth.length);
        assert_int_equal(ours.flow, flow_of(&truth));
        const int at =
            truth.raw.imm[0].is_relative ? truth.raw.imm[0].offset : truth.raw.disp.offset;
        assert_int_equal(ours.relative_at, truth.attributes & ZYDIS_ATTRIB_IS_RELATIVE ? at : 0);
        assert_false(decode_instruction(code, ours.length - 1, &ours));
    }
    assert_true(accepted > 100000);
}

static void accepts_the_prologues_of_real_builds(void **state) {
    static const char *const instructions[] = {
        "\xf3\x0f\x1e\xfa", "\x41\x57",     "\x48\x89\xe5",     "\x48\x83\xec\x18",
        "\x66\x0f\x14\xc1", "\x0f\x94\xc0", "\xf6\x47\x58\x04", "\x75\x12"};
    for (size_t i = 0; i < sizeof instructions / sizeof *instructions; i++) {
        struct instruction it;
        assert_true(
            decode_instruction((const uint8_t *)instructions[i], strlen(instructions[i]), &it));
        assert_int_equal(it.length, strlen(instructions[i]));
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_zydis_on_all_that_it_accepts),
                                       cmocka_unit_test(accepts_the_prologues_of_real_builds)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
