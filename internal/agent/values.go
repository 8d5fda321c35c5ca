package agent

import (
	"slices"
	"strconv"
	"time"
)

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // an absent group is 0
	return n
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func keepLast[T any](list []T, n int) []T { return slices.Delete(list, 0, max(0, len(list)-n)) }
