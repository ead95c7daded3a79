//go:build !purego

#include "textflag.h"

// func markVectors(out, text []byte, set Set)
TEXT ·markVectors(SB), NOSPLIT, $0-51
	MOVQ out_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	SHRQ $5, CX
	JZ   done

	LEAQ         set_A+48(FP), AX
	VPBROADCASTB (AX), Y1
	VPBROADCASTB 1(AX), Y2
	VPBROADCASTB 2(AX), Y3
	VPCMPEQB     Y4, Y4, Y4
	VPADDB       Y4, Y3, Y3 // Below - 1

block:
	VMOVDQU   (SI), Y0
	VPCMPEQB  Y0, Y1, Y4
	VPCMPEQB  Y0, Y2, Y5
	VPMINUB   Y0, Y3, Y6
	VPCMPEQB  Y0, Y6, Y6
	VPOR      Y4, Y5, Y4
	VPOR      Y4, Y6, Y4
	VPMOVMSKB Y4, AX
	MOVL      AX, (DI)
	ADDQ      $32, SI
	ADDQ      $4, DI
	DECQ      CX
	JNZ       block
	VZEROUPPER

done:
	RET
