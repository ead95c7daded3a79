package expr

import (
	"crypto/md5"
	"encoding/binary"
	"math/bits"

	xxhash32 "github.com/OneOfOne/xxhash"
	"github.com/cespare/xxhash/v2"
	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"
	"github.com/go-faster/city"
	"github.com/twmb/murmur3"
	"github.com/zeebo/xxh3"
)

// hashFunctions lists the hashes that take any arguments.
func hashFunctions() []function {
	narrow := func(sum func([]byte) uint32) *hasher {
		return &hasher{width: 4, bytes: func(b []byte) digest { return digest{low: uint64(sum(b))} }, mix: mixByIntHash32}
	}
	broad := func(sum func([]byte) uint64, mix func(a, b uint64) uint64) *hasher {
		return &hasher{width: 8, bytes: func(b []byte) digest { return digest{low: sum(b)} }, mix: mix}
	}
	cityLike := func(sum func([]byte) uint64, mix func(a, b uint64) uint64) *hasher {
		h := broad(sum, mix)
		h.numbersAsIntegers = true
		return h
	}
	entry := func(name string, h *hasher) function {
		return function{name, "values of any type, arrays, tuples and maps too", 1, many, h.build}
	}
	farmHash := cityLike(farm.Hash64, mixCity)
	farmHash.longest = 511
	return []function{
		entry("cityHash64", cityLike(city.CH64, mixCity)),
		entry("farmHash64", farmHash),
		entry("farmFingerprint64", cityLike(farm.Fingerprint64, mixFingerprint)),
		entry("sipHash64", broad(func(b []byte) uint64 { return siphash.Hash(0, 0, b) }, nil)),
		entry("sipHash128", &hasher{width: 16, bytes: sipHash128}),
		entry("halfMD5", broad(halfMD5, nil)),
		entry("xxHash32", narrow(xxhash32.Checksum32)),
		entry("xxHash64", broad(xxhash.Sum64, mixCity)),
		entry("xxh3", broad(xxh3.Hash, mixCity)),
		entry("murmurHash2_32", narrow(func(b []byte) uint32 { return murmur2(b, 0) })),
		entry("murmurHash2_64", broad(func(b []byte) uint64 { return murmur2Wide(b, 0) }, mixByIntHash64)),
		entry("gccMurmurHash", broad(func(b []byte) uint64 { return murmur2Wide(b, 0xc70f6907) }, mixByIntHash64)),
		entry("kafkaMurmurHash", narrow(func(b []byte) uint32 { return murmur2(b, 0x9747b28c) & 0x7fffffff })),
		entry("murmurHash3_32", narrow(murmur3.Sum32)),
		entry("murmurHash3_64", broad(func(b []byte) uint64 { d := murmur3Wide(b); return d.low ^ d.high }, mixByIntHash64)),
		entry("murmurHash3_128", &hasher{width: 16, bytes: murmur3Wide}),
	}
}

func halfMD5(text []byte) uint64 {
	sum := md5.Sum(text)
	return binary.BigEndian.Uint64(sum[:])
}

func murmur3Wide(text []byte) digest {
	low, high := murmur3.Sum128(text)
	return digest{low, high}
}

// What follows is the server's own, or no library exports it.

func intHash64(x uint64) uint64 {
	x ^= 0x4cf2d2baae6da887
	x = (x ^ x>>33) * 0xff51afd7ed558ccd
	x = (x ^ x>>33) * 0xc4ceb9fe1a85ec53
	return x ^ x>>33
}

func intHash32(x uint64) uint64 {
	x ^= 0x75d9543de018bf45
	x = ^x + x<<18
	x = (x ^ bits.RotateLeft64(x, -31)) * 21
	x = (x ^ bits.RotateLeft64(x, -11)) * 65
	return uint64(uint32(x ^ bits.RotateLeft64(x, -22)))
}

func mixByIntHash32(a, b uint64) uint64 { return intHash32(a) ^ b }
func mixByIntHash64(a, b uint64) uint64 { return intHash64(a) ^ b }

const cityMultiplier = 0x9ddfea08eb382d69

func mixCityStart(a, b uint64) uint64 {
	x := (a ^ b) * cityMultiplier
	return (b ^ x ^ x>>47) * cityMultiplier
}

func mixCity(a, b uint64) uint64 {
	x := mixCityStart(a, b)
	return (x ^ x>>47) * cityMultiplier
}

func mixFingerprint(a, b uint64) uint64 {
	x := mixCityStart(a, b)
	x = (x ^ x>>44) * cityMultiplier
	return (x ^ x>>41) * cityMultiplier
}

func javaHash(text []byte) int32 {
	var h int32
	for _, c := range text {
		h = 31*h + int32(int8(c))
	}
	return h
}

func murmur2(text []byte, seed uint32) uint32 {
	const m = 0x5bd1e995
	h := seed ^ uint32(len(text))
	for ; len(text) >= 4; text = text[4:] {
		k := binary.LittleEndian.Uint32(text) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(text) > 0 {
		h = (h ^ uint32(littleEndian(text))) * m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

func murmur2Wide(text []byte, seed uint64) uint64 {
	const m = 0xc6a4a7935bd1e995
	h := seed ^ uint64(len(text))*m
	for ; len(text) >= 8; text = text[8:] {
		k := binary.LittleEndian.Uint64(text) * m
		h = (h ^ (k^k>>47)*m) * m
	}
	if len(text) > 0 {
		h = (h ^ littleEndian(text)) * m
	}
	h = (h ^ h>>47) * m
	return h ^ h>>47
}

// sipHash128 is older than the standard 128-bit SipHash and differs from it: it
// folds the final state of the 64-bit function into two words instead of one.
func sipHash128(text []byte) digest {
	s := sipState{0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261, 0x7465646279746573}
	last := uint64(len(text)) << 56
	for ; len(text) >= 8; text = text[8:] {
		s.absorb(binary.LittleEndian.Uint64(text))
	}
	s.absorb(last | littleEndian(text))
	s[2] ^= 0xff
	s.rounds(4)
	return digest{s[0] ^ s[1], s[2] ^ s[3]}
}

type sipState [4]uint64

func (s *sipState) absorb(block uint64) {
	s[3] ^= block
	s.rounds(2)
	s[0] ^= block
}

func (s *sipState) rounds(count int) {
	a, b, c, d := s[0], s[1], s[2], s[3]
	for range count {
		a, c = a+b, c+d
		b, d = bits.RotateLeft64(b, 13)^a, bits.RotateLeft64(d, 16)^c
		a, c = bits.RotateLeft64(a, 32)+d, c+b
		b, d = bits.RotateLeft64(b, 17)^c, bits.RotateLeft64(d, 21)^a
		c = bits.RotateLeft64(c, 32)
	}
	*s = sipState{a, b, c, d}
}
