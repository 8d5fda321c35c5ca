package systemd

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const infinity = "infinity"

// setting is one property in both its forms, so that a preview and a real start cannot differ.
type setting struct {
	section, key, value string
	property            sd.Property
}

type settings []setting

func newSetting[T any](key string, onBus T, inFile string) setting {
	return setting{"Service", key, inFile, sd.Property{Name: key, Value: dbus.MakeVariant(onBus)}}
}

func (s setting) in(section string) setting {
	s.section = section
	return s
}

func word(key, value string) setting { return newSetting(key, value, literal(value)) }

func flag(key string, on bool) setting {
	if on {
		return newSetting(key, on, "yes")
	}
	return newSetting(key, on, "no")
}

func number[T int32 | uint32 | uint64](key string, n T) setting {
	return newSetting(key, n, fmt.Sprint(n))
}

// span is a duration: FooSec in a file, FooUSec on the bus.
func span(key string, d time.Duration) setting {
	s := newSetting(key, uint64(d.Microseconds()), strconv.FormatFloat(d.Seconds(), 'f', -1, 64)+"s")
	s.property.Name = strings.TrimSuffix(key, "Sec") + "USec"
	return s
}

func timeout(key string, d time.Duration) setting {
	s := span(key, d)
	if d <= 0 {
		s.value, s.property.Value = infinity, dbus.MakeVariant(uint64(math.MaxUint64))
	}
	return s
}

// words is a list setting, or nothing for an empty list.
func words(key string, list []string) settings {
	if len(list) == 0 {
		return nil
	}
	return settings{newSetting(key, list, quoted(list))}
}

func command(key string, argv []string) setting {
	const ignoreFailure = false // go-systemd names this argument for its opposite
	s := setting{"Service", key, quoted(argv), sd.PropExecStart(argv, ignoreFailure)}
	s.property.Name = key
	return s
}

func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func quoted(list []string) string {
	out := make([]string, len(list))
	for i, item := range list {
		if out[i] = literal(item); item == "" || strings.ContainsFunc(item, needsQuotes) {
			out[i] = strconv.Quote(out[i])
		}
	}
	return strings.Join(out, " ")
}

func needsQuotes(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'\`, r) }

func (all settings) properties() []sd.Property {
	properties := make([]sd.Property, len(all))
	for i, s := range all {
		properties[i] = s.property
	}
	return properties
}

func (all settings) text(unit string) string {
	var b strings.Builder
	b.WriteString("# " + unit + "\n")
	section := ""
	for _, s := range all {
		if s.section != section {
			if section != "" {
				b.WriteByte('\n')
			}
			section = s.section
			b.WriteString("[" + section + "]\n")
		}
		b.WriteString(s.key + "=" + s.value + "\n")
	}
	return b.String()
}

const fingerprintLength = 12

func fingerprint(description string, all settings) string {
	sum := sha256.Sum256([]byte(all.text(description)))
	return hex.EncodeToString(sum[:fingerprintLength/2])
}

// describe ends the description with the fingerprint, as no other free text comes back in a listing.
func describe(description, fingerprint string) setting {
	return word("Description", printable(description)+" ["+fingerprint+"]").in("Unit")
}

func fingerprintIn(description string) string {
	start := len(description) - fingerprintLength - len("[]")
	if start < 0 || description[start] != '[' {
		return ""
	}
	return description[start+1 : len(description)-1]
}

// printable keeps a description on its one line of the unit file, and valid on the bus.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return '?'
	}, text)
}
