package config

import (
	"time"

	"harness/internal/config/keys"
)

// ParseSize reads a size as the config does, so that flags can agree with it.
func ParseSize(text string) (int64, error) { return keys.ParseSize(text) }

// FormatSize writes a size as the config would.
func FormatSize(bytes int64) string { return keys.FormatSize(bytes) }

// ParseDuration reads a duration as the config does: Go's form, and whole days.
func ParseDuration(text string) (time.Duration, error) { return keys.ParseDuration(text) }
