package keys

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// ParseSize reads bytes, or a number with B, K, KB, KiB and so on up to TiB. All are powers of 1024.
func ParseSize(text string) (int64, error) {
	text = strings.TrimSpace(text)
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := strings.ToUpper(text[len(number):])
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	for power, letter := range []string{"", "K", "M", "G", "T"} {
		if unit != letter && unit != letter+"B" && (power == 0 || unit != letter+"IB") {
			continue
		}
		if bytes := math.Ldexp(value, 10*power); err == nil && bytes >= 0 && bytes < 1<<62 {
			return int64(bytes), nil
		}
	}
	return 0, fmt.Errorf(`%q is not a size, such as "512MiB" or "2G"`, text)
}

// FormatSize writes bytes in the largest unit that divides them.
func FormatSize(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && bytes != 0 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return strconv.FormatInt(bytes, 10) + units[0]
}

// ParseDuration reads a Go duration, which may start with whole days: "45m", "90d", "1d12h".
func ParseDuration(text string) (time.Duration, error) {
	bad := func() error { return fmt.Errorf(`%q is not a duration, such as "30s", "45m" or "1h30m"`, text) }
	rest, days := strings.TrimSpace(text), uint64(0)
	if count, after, ok := strings.Cut(rest, "d"); ok {
		var err error
		if days, err = strconv.ParseUint(count, 10, 16); err != nil || strings.ContainsAny(after, "+-") {
			return 0, bad()
		}
		if rest = after; rest == "" {
			rest = "0"
		}
	}
	d, err := time.ParseDuration(rest)
	total := d + time.Duration(days)*24*time.Hour
	if err != nil || total < d {
		return 0, bad()
	}
	return total, nil
}
