//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func moveVectors(to, from []byte, spans []span, wide bool)
TEXT ·moveVectors(SB), NOSPLIT, $0-73
	MOVQ    to_base+0(FP), R8       // where the next string goes
	MOVQ    from_base+24(FP), R9
	MOVQ    from_len+32(FP), R10
	SUBQ    $const_moveSlack, R10   // a string that ends later is moved exactly
	MOVQ    spans_base+48(FP), BX
	MOVQ    spans_len+56(FP), DX
	MOVBLZX wide+72(FP), R11

next:
	DECQ       DX
	JL         done
	MOVQ       (const_spansAhead*span__size)(BX), R12
	PREFETCHT0 (R9)(R12*1)
	MOVQ       span_from(BX), SI
	MOVQ       span_length(BX), CX
	ADDQ       $span__size, BX
	LEAQ       (SI)(CX*1), AX
	ADDQ       R9, SI
	MOVQ       R8, DI
	ADDQ       CX, R8
	CMPQ       AX, R10
	JG         exact
	TESTL      R11, R11
	JZ         narrow
	PREFETCHT0 64(R9)(R12*1)
	PREFETCHT0 95(R9)(R12*1)

wide:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VMOVDQU 64(SI), Y2
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	ADDQ    $96, SI
	ADDQ    $96, DI
	CMPQ    DI, R8
	JB      wide
	JMP     next

narrow:
	VMOVDQU (SI), Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	CMPQ    DI, R8
	JB      narrow
	JMP     next

exact:
	REP; MOVSB
	JMP next

done:
	VZEROUPPER
	RET
