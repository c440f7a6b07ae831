/* Functions that do nothing, each with an emulated instruction near its start and another near its end. */
	.text
	.macro shape name, first:vararg
	.globl \name, \name\()_exit
	.type \name, @function
\name:
	.cfi_startproc
	\first
	push %rbx
	.cfi_def_cfa_offset 16
	mov $1, %ebx
	test %ebx, %ebx
\name\()_exit:
	jz 1f
	pop %rbx
	.cfi_def_cfa_offset 8
	ret
1:	ud2
	.cfi_endproc
	.size \name, . - \name
	.endm

	shape begins_push
	shape begins_endbr64, endbr64
	shape begins_mov, mov %rdi, %rax
	shape begins_test, test %rdi, %rdi

	.section .note.GNU-stack, "", @progbits
