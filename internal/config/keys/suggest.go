package keys

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest finds the candidate that word is most likely a slip for.
func Nearest[S ~string](word string, candidates []S) (nearest S, ok bool) {
	word = strings.ToLower(word)
	best := min(len(word)/3+1, 3) + 1
	for _, candidate := range candidates {
		if gap := len(word) - len(candidate); gap >= best || -gap >= best {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(string(candidate))); distance < best {
			nearest, best, ok = candidate, distance, true
		}
	}
	if ok || len(word) < 3 {
		return nearest, ok
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(string(candidate), word) {
			return candidate, true
		}
	}
	return "", false
}

// Suggest is a "did you mean" for word, or else the fallback.
func Suggest[S ~string](word string, candidates []S, fallback string) string {
	if nearest, ok := Nearest(word, candidates); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fallback
}

// OneOf writes "a, b or c".
func OneOf[S ~string](values []S) string {
	var text strings.Builder
	for i, value := range values {
		if i > 0 && i == len(values)-1 {
			text.WriteString(" or ")
		} else if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(string(value))
	}
	return text.String()
}
