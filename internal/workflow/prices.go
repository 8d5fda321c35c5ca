package workflow

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/ledger"
)

// Card is a dated list of what models cost.
type Card struct {
	Source string           `json:"source"`
	AsOf   string           `json:"as_of"`
	Models map[string]Rates `json:"models"`
}

// Rates are one model's. Only CacheWrite may be absent.
type Rates struct {
	Input      *Rate `json:"input_usd_per_mtok"`
	CacheRead  *Rate `json:"cached_input_usd_per_mtok"`
	Output     *Rate `json:"output_usd_per_mtok"`
	CacheWrite *Rate `json:"cache_creation_input_usd_per_mtok,omitempty"`
}

// Rate is millionths of a dollar for a million tokens. In JSON it is dollars.
type Rate int64

const million = 1_000_000

var errBadRate = errors.New("must be a number from 0 to 10000, with at most 6 decimals")

// UnmarshalJSON refuses what it could only round.
func (r *Rate) UnmarshalJSON(data []byte) error {
	dollars, err := strconv.ParseFloat(string(data), 64)
	micros := math.Round(dollars * million)
	if err != nil || dollars < 0 || dollars > 10_000 || micros/million != dollars {
		return errBadRate
	}
	*r = Rate(micros)
	return nil
}

// MarshalJSON writes dollars.
func (r Rate) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(r)/million, 'f', -1, 64), nil
}

// LoadCard reads a price card.
func LoadCard(path string) (*Card, error) { return load(path, parseCard) }

func parseCard(text string) (*Card, error) {
	var card Card
	if err := decodeStrictly(text, &card); err != nil {
		return nil, err
	}
	switch _, err := time.Parse(time.DateOnly, card.AsOf); {
	case strings.TrimSpace(card.Source) == "":
		return nil, errors.New("source must say where the prices come from")
	case err != nil:
		return nil, fmt.Errorf("as_of must be a date written YYYY-MM-DD, not %q", card.AsOf)
	case card.Models == nil:
		return nil, errors.New("it has no models")
	}
	for _, model := range slices.Sorted(maps.Keys(card.Models)) {
		if rates := card.Models[model]; rates.Input == nil || rates.CacheRead == nil || rates.Output == nil {
			return nil, fmt.Errorf("the model %q needs input_usd_per_mtok, cached_input_usd_per_mtok and output_usd_per_mtok", model)
		}
	}
	return &card, nil
}

// cost prices one turn in millionths of a dollar, halves rounded up.
func (c *Card) cost(model string, tokens ledger.Tokens) (micros int64, known bool) {
	rates, listed := c.Models[model]
	if !listed || tokens.CacheWrite > 0 && rates.CacheWrite == nil {
		return 0, false
	}
	sum := tokens.Input*int64(*rates.Input) + tokens.CacheRead*int64(*rates.CacheRead) + tokens.Output*int64(*rates.Output)
	if tokens.CacheWrite > 0 {
		sum += tokens.CacheWrite * int64(*rates.CacheWrite)
	}
	return (sum + million/2) / million, true
}
