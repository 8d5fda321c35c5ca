package manifest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/github/go-spdx/v2/spdxexp"
	"github.com/github/go-spdx/v2/spdxexp/spdxlicenses"

	"harness/internal/config/keys"
)

const (
	maxLicenseDepth = 32
	maxLicenseSize  = 4096
)

// checkLicense checks an SPDX expression. go-spdx parses it, but would let through +, DocumentRef- and ids that
// only resemble listed ones, and does not say what is wrong. So the words are checked first.
func checkLicense(text string) error {
	if len(text) > maxLicenseSize {
		return fmt.Errorf("is longer than %d bytes", maxLicenseSize)
	}
	words := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(text))
	depth := 0
	for _, word := range words {
		switch word {
		case "(":
			if depth++; depth > maxLicenseDepth {
				return fmt.Errorf("nests more than %d deep", maxLicenseDepth)
			}
		case ")":
			depth--
		case "AND", "OR", "WITH":
		default:
			if !isID(word) {
				return fmt.Errorf("%.60q is not an SPDX id, or AND, OR or WITH", word)
			}
		}
	}
	if depth != 0 {
		return errors.New("has a parenthesis with no partner")
	}
	if valid, _ := spdxexp.ValidateLicenses([]string{strings.Join(words, " ")}); !valid {
		return errors.New("is not licenses joined by AND or OR, each with at most one exception after WITH")
	}
	return nil
}

func isID(word string) bool {
	if own, ok := strings.CutPrefix(word, "LicenseRef-"); ok {
		return keys.Fits(own, keys.Alphanumeric+".-", keys.Alphanumeric+".-")
	}
	active, _ := spdxlicenses.IsActiveLicense(word)
	deprecated, _ := spdxlicenses.IsDeprecatedLicense(word)
	exception, _ := spdxlicenses.IsException(word)
	return (active || deprecated || exception) && !strings.HasSuffix(word, "+")
}
