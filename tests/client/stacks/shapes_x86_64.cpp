// The frames in shapes.hpp that no compiler writes.

asm(R"(
    .pushsection .text

    .macro begin name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .endm

    .macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endm

    .macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endm

    # As the loader's lazy binding does.
    begin callWithFrameInRbx
    .cfi_startproc
    save %rbx
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    and $-64, %rsp
    call *%rsi
    mov %rbx, %rsp
    .cfi_def_cfa_register %rsp
    restore %rbx
    ret
    .cfi_endproc

    # As OpenSSL does: the CFA is *(rsp + 8) + 8.
    begin callWithFrameBehindExpression
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    sub $16, %rsp
    and $-64, %rsp
    mov %rax, 8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8
    call *%rsi
    mov 8(%rsp), %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc

    .macro changeFlags operation, mask
    pushf
    .cfi_adjust_cfa_offset 8
    \operation $\mask, (%rsp)
    popf
    .cfi_adjust_cfa_offset -8
    .endm

    begin singleStep
    .cfi_startproc
    save %rbx
    mov %rdi, %rbx
    mov %rsi, %rdi
    changeFlags orq, 0x100
    call *%rbx
    changeFlags andq, ~0x100
    restore %rbx
    ret
    .cfi_endproc

    begin callWithFalseUnwindInfo
    .cfi_startproc
    save %rbp
    mov %rsi, %rbp
    .cfi_def_cfa_register %rbp
    call *%rdi
    .cfi_def_cfa_register %rsp
    restore %rbp
    ret
    .cfi_endproc

    begin callWithoutUnwindInfo
    push %rbp
    mov %rsi, %rbp
    call *%rdi
    pop %rbp
    ret

    .popsection
)");
