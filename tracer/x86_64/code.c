#include "tracer/code.h"

#include "tracer/x86_64/decode.h"

#include <string.h>

enum { OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, LONGEST_PLT_JUMP = 11 };

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

void code_intercept_entry(); // In entry.S.

static uint8_t *put(uint8_t *out, const void *bytes, size_t size) {
    return mempcpy(out, bytes, size);
}

static uint8_t *put_address(uint8_t *out, const void *address) {
    return put(out, &address, sizeof address);
}

// Writes the last field of an instruction that will end at `end`.
static uint8_t *put_distance(uint8_t *out, const uint8_t *end, const void *target) {
    const int32_t distance = (int32_t)((uintptr_t)target - (uintptr_t)end);
    return put(out, &distance, sizeof distance);
}

static uint8_t *target_of(const uint8_t *field, size_t size, const uint8_t *end) {
    int32_t distance = (int32_t)(int8_t)*field;
    if (size == sizeof distance)
        memcpy(&distance, field, sizeof distance);
    return (uint8_t *)((uintptr_t)end + (uintptr_t)(intptr_t)distance);
}

uint8_t *code_relay(uint8_t *out, const void *hook, const void *context) {
    if (context)
        out = put_address(put(out, "\x49\xb9", 2), context);           // movabs $context, %r9
    return put_address(put(out, "\xff\x25\x00\x00\x00\x00", 6), hook); // jmp *0(%rip)
}

// No register may change, because a compiler that sees a callee knows which ones it leaves alone.
// So entry.S finds the context from its return address.
uint8_t *code_intercept(uint8_t *out, const void *context, uint8_t **entry) {
    const uint8_t *slot = put_address(out, context);
    *entry = put_address((uint8_t *)slot, (const void *)code_intercept_entry);
    out = put(*entry, "\xff\x15", 2); // call *slot(%rip)
    return put_distance(out, out + 4, slot);
}

static bool is_near(const uint8_t *a, const uint8_t *b) {
    const intptr_t distance = (intptr_t)((uintptr_t)a - (uintptr_t)b);
    return distance > INT32_MIN + CODE_STUB_BYTES && distance < INT32_MAX - CODE_STUB_BYTES;
}

static uint8_t *move_instruction(uint8_t *out, const uint8_t *from, const struct instruction *it,
                                 const uint8_t *function) {
    if (!it->relative_at)
        return put(out, from, it->length);
    const uint8_t *target = target_of(from + it->relative_at, it->relative_size, from + it->length);
    if (!is_near(out, target) || (uintptr_t)target - (uintptr_t)function < CODE_PATCH_BYTES)
        return nullptr;
    if (it->flow == FLOW_NEXT) {
        uint8_t *end = put(out, from, it->length);
        put_distance(out + it->relative_at, end, target);
        return end;
    }
    const uint8_t branch[] = {0x0f, 0x80 | it->condition}, jump[] = {OPCODE_JUMP};
    out = it->flow == FLOW_BRANCH ? put(out, branch, sizeof branch) : put(out, jump, sizeof jump);
    return put_distance(out, out + 4, target);
}

uint8_t *code_move_prologue(uint8_t *out, const struct symbol *function) {
    const uint8_t *start = function->address;
    size_t moved = 0;
    while (moved < CODE_PATCH_BYTES) {
        struct instruction it;
        if (!decode_instruction(start + moved, function->size - moved, &it))
            return nullptr;
        out = move_instruction(out, start + moved, &it, start);
        moved += it.length;
        // Code after a jump or a return is reached from elsewhere, so it must stay where it is.
        if (!out || (it.flow >= FLOW_JUMP && moved < CODE_PATCH_BYTES))
            return nullptr;
    }
    code_encode_jump(out, out, start + moved);
    return out + CODE_PATCH_BYTES;
}

void code_encode_jump(uint8_t bytes[CODE_PATCH_BYTES], const uint8_t *place, const void *target) {
    bytes[0] = OPCODE_JUMP;
    put_distance(bytes + 1, place + CODE_PATCH_BYTES, target);
}

void code_encode_call(uint8_t bytes[CODE_PATCH_BYTES], const uint8_t *place, const void *target) {
    code_encode_jump(bytes, place, target);
    bytes[0] = OPCODE_CALL;
}

uint8_t *code_direct_call_target(const uint8_t *place) {
    return *place == OPCODE_CALL ? target_of(place + 1, 4, place + CODE_PATCH_BYTES) : nullptr;
}

void **code_call_slot(const struct module *module, const uint8_t *place) {
    if (place[0] == 0xff && place[1] == 0x15) // call *slot(%rip)
        return (void **)(void *)target_of(place + 2, 4, place + 6);
    const uint8_t *stub = code_direct_call_target(place);
    if (!stub || module_readable_bytes(module, stub) < LONGEST_PLT_JUMP)
        return nullptr;
    if (memcmp(stub, endbr64, sizeof endbr64) == 0)
        stub += sizeof endbr64;
    stub += *stub == 0xf2; // bnd
    return stub[0] == 0xff && stub[1] == 0x25 ? (void **)(void *)target_of(stub + 2, 4, stub + 6)
                                              : nullptr;
}

uint8_t *code_constant_argument(const uint8_t *place, int position) {
    const bool in_r8 = position == 4;
    if (memcmp(place, in_r8 ? "\x4c\x8d\x05" : "\x48\x8d\x0d", 3) == 0) // lea x(%rip)
        return target_of(place + 3, 4, place + 7);
    if (in_r8 ? place[0] == 0x41 && place[1] == 0xb8 : place[0] == 0xb9) // mov $x
        return target_of(place + 1 + in_r8, 4, nullptr);
    return nullptr;
}

// NULL unless `place` holds a jump through a slot of the module's.
static const void *slot_jump_target(const struct module *module, const uint8_t *place) {
    if (module_readable_bytes(module, place) < 6 || place[0] != 0xff || place[1] != 0x25)
        return nullptr;
    const uint8_t *slot = target_of(place + 2, 4, place + 6);
    const void *target = nullptr;
    if (module_readable_bytes(module, slot) >= sizeof target)
        memcpy(&target, slot, sizeof target);
    return target;
}

bool code_is_brief(const struct module *module, const uint8_t *function, const void *brief_callee) {
    enum { MOST_INSTRUCTIONS = 12 };
    const uint8_t *place = function;
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        struct instruction it;
        if (!decode_instruction(place, module_readable_bytes(module, place), &it))
            return brief_callee && slot_jump_target(module, place) == brief_callee;
        if (it.flow == FLOW_JUMP)
            return target_of(place + it.relative_at, it.relative_size, place + it.length) ==
                   brief_callee;
        if (it.flow != FLOW_NEXT)
            return it.flow == FLOW_RETURN;
        place += it.length;
    }
    return false;
}
