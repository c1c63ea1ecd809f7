// The ways into the shim that C cannot express. See tracer/code.h.
        .section .text.hot, "ax", @progbits

        .balign 16
        .globl  code_thunks
        .hidden code_thunks
        .type   code_thunks, @function
code_thunks:
        .cfi_startproc
        .set    site, 0
        .rept   512                     // SITE_COUNT
        mov     $site, %r9d
        jmp     callback_dispatch
        .balign 16                      // CODE_THUNK_BYTES
        .set    site, site + 1
        .endr
        .cfi_endproc
        .size   code_thunks, . - code_thunks

// Called from a stub, before the first instruction of a libuv function. It keeps every register
// but the flags. The vector registers are not saved: registration_intercept leaves them alone.
        .globl  code_intercept_entry
        .hidden code_intercept_entry
        .type   code_intercept_entry, @function
code_intercept_entry:
        .cfi_startproc
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        and     $-16, %rsp
        sub     $80, %rsp
        mov     %rdi, 0(%rsp)
        mov     %rsi, 8(%rsp)
        mov     %rdx, 16(%rsp)
        mov     %rcx, 24(%rsp)
        mov     %r8, 32(%rsp)
        mov     %r9, 40(%rsp)
        mov     %rax, 48(%rsp)
        mov     %r10, 56(%rsp)
        mov     %r11, 64(%rsp)
        mov     8(%rbp), %rdi
        mov     -22(%rdi), %rdi         // The context that code_intercept put before the call.
        mov     %rsp, %rsi              // The arguments in registers.
        lea     24(%rbp), %rdx          // Those on the stack, past two return addresses.
        call    registration_intercept
        mov     0(%rsp), %rdi
        mov     8(%rsp), %rsi
        mov     16(%rsp), %rdx
        mov     24(%rsp), %rcx
        mov     32(%rsp), %r8
        mov     40(%rsp), %r9
        mov     48(%rsp), %rax
        mov     56(%rsp), %r10
        mov     64(%rsp), %r11
        leave
        .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc
        .size   code_intercept_entry, . - code_intercept_entry

// void code_call_keeping_vectors(void (*function)(void *), void *argument)
        .globl  code_call_keeping_vectors
        .hidden code_call_keeping_vectors
        .type   code_call_keeping_vectors, @function
code_call_keeping_vectors:
        .cfi_startproc
        sub     $264, %rsp
        .cfi_def_cfa_offset 272
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movaps  %xmm\n, 16 * \n(%rsp)
        .endr
        xchg    %rdi, %rsi
        call    *%rsi
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movaps  16 * \n(%rsp), %xmm\n
        .endr
        add     $264, %rsp
        .cfi_def_cfa_offset 8
        ret
        .cfi_endproc
        .size   code_call_keeping_vectors, . - code_call_keeping_vectors

        .section .note.GNU-stack, "", @progbits
