package config

import (
	"time"

	"harness/internal/config/keys"
)

// FormatSize writes a size as the config would.
func FormatSize(bytes int64) string { return keys.FormatSize(bytes) }

// ParseDuration reads a duration as the config does: Go's form, and whole days.
func ParseDuration(text string) (time.Duration, error) { return keys.ParseDuration(text) }
