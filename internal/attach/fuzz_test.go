package attach

import "testing"

// Whatever a terminal sends, decoding moves on, or holds back no more than one sequence's worth.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a\x02d", "\x1b[98;5u", "\x1b[27;2;13~", "\x1b[<0;3;4M", "\x1b[M !!", "\x1b[200~", "\x1bOA", "\x1b\x1b["} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for len(input) > 0 {
			_, n := decode(input)
			if n < 0 || n > len(input) || n == 0 && len(input) >= maxSequenceBytes {
				t.Fatalf("took %d bytes of %q", n, input)
			} else if n == 0 {
				return
			}
			input = input[n:]
		}
	})
}
