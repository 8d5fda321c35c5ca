package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/github/go-spdx/v2/spdxexp/spdxlicenses"

	"harness/internal/config/keys"
)

const maxLicenseDepth = 32

// checkLicense checks an SPDX expression. It takes only the lists from go-spdx, whose parser accepts + and
// DocumentRef-, and builds its maps each time that harness starts.
func checkLicense(text string) error {
	words := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(text))
	depth, wantLicense := 0, true
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case wantLicense && word == "(":
			if depth++; depth > maxLicenseDepth {
				return fmt.Errorf("nests more than %d deep", maxLicenseDepth)
			}
		case wantLicense:
			if !isLicense(word) {
				return fmt.Errorf("%.60q is not an SPDX license id", word)
			}
			if wantLicense = false; i+2 < len(words) && words[i+1] == "WITH" {
				if i += 2; !listed(spdxlicenses.GetExceptions(), words[i]) {
					return fmt.Errorf("%.60q is not an SPDX exception id", words[i])
				}
			}
		case word == "AND" || word == "OR":
			wantLicense = true
		case word == ")" && depth > 0:
			depth--
		default:
			return fmt.Errorf("has %.60q where AND or OR belongs", word)
		}
	}
	if wantLicense || depth > 0 {
		return errors.New("ends too soon")
	}
	return nil
}

func isLicense(id string) bool {
	if own, ok := strings.CutPrefix(id, "LicenseRef-"); ok {
		return keys.Fits(own, keys.Alphanumeric+".-", keys.Alphanumeric+".-")
	}
	return !strings.HasSuffix(id, "+") && (listed(spdxlicenses.GetLicenses(), id) || listed(spdxlicenses.GetDeprecated(), id))
}

func listed(ids []string, id string) bool {
	return slices.ContainsFunc(ids, func(known string) bool { return strings.EqualFold(known, id) })
}
