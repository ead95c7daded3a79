package kafka

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

func lz4Frame(t testing.TB, content []byte, options ...lz4.Option) []byte {
	t.Helper()
	var frame bytes.Buffer
	writer := lz4.NewWriter(&frame)
	if err := writer.Apply(options...); err != nil {
		t.Fatal(err)
	}
	if _, err := writer.Write(content); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	return frame.Bytes()
}

func TestLZ4FramesExpandWithEveryOption(t *testing.T) {
	noise := make([]byte, 100_000) // which is stored, not compressed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	content := append(bytes.Repeat([]byte(`{"id":1}`), 20_000), noise...)
	for flags := range 8 {
		frame := lz4Frame(t, content, lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(flags&1 != 0),
			lz4.ChecksumOption(flags&2 != 0), lz4.SizeOption(uint64(flags>>2*len(content))))
		if got, err := expandLZ4(make([]byte, 0, len(content)), frame); err != nil || !bytes.Equal(got, content) {
			t.Errorf("options %03b: %d bytes, %v", flags, len(got), err)
		}
		for _, short := range []int{0, 1000, len(content) - 1} {
			if _, err := expandLZ4(make([]byte, 0, short), frame); err == nil {
				t.Errorf("options %03b: fitted %d bytes", flags, short)
			}
		}
		if _, err := expandLZ4(make([]byte, 0, len(content)), frame[:len(frame)-1]); err == nil {
			t.Errorf("options %03b: took a truncated frame", flags)
		}
	}
}

func TestABatchThatOutgrowsItsBufferStillExpands(t *testing.T) {
	content := make([]byte, 1<<20)
	if got, err := NewBuffers(8<<20).Decompress(lz4Frame(t, content), kgo.CodecLz4); err != nil || !bytes.Equal(got, content) {
		t.Errorf("%d bytes, %v", len(got), err)
	}
}

func FuzzLZ4AgreesWithTheStreamReader(f *testing.F) {
	f.Add(lz4Frame(f, bytes.Repeat([]byte("abc"), 50), lz4.ChecksumOption(false), lz4.BlockSizeOption(lz4.Block64Kb)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		got, err := expandLZ4(make([]byte, 0, 4096), frame)
		if err != nil {
			return
		}
		if want, err := io.ReadAll(lz4.NewReader(bytes.NewReader(frame))); err == nil && !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
