package keys

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/internal/schedule"
)

// Invalid is a bad value, with its fix.
type Invalid struct{ Message, Hint string }

func (e *Invalid) Error() string { return e.Message }

// Set parses and checks text, and stores it in v: the key's field, or one item of it.
func (k *Key) Set(v reflect.Value, text string) error {
	if v.Kind() == reflect.Pointer {
		fresh := reflect.New(v.Type().Elem())
		err := k.Set(fresh.Elem(), text)
		if err == nil {
			v.Set(fresh)
		}
		return err
	}
	switch v.Kind() {
	case reflect.Struct:
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	case reflect.String:
		text, err := k.checkText(text)
		if err == nil {
			v.SetString(text)
		}
		return err
	case reflect.Bool:
		on, err := ParseBool(text)
		v.SetBool(on)
		return err
	case reflect.Float64:
		return k.setNumber(v, text)
	}
	return k.setInteger(v, text)
}

// ParseBool reads 1/0, true/false, yes/no and on/off, in any case.
func ParseBool(text string) (bool, error) {
	at := slices.Index([]string{"0", "1", "false", "true", "no", "yes", "off", "on"}, strings.ToLower(strings.TrimSpace(text)))
	if at < 0 {
		return false, fmt.Errorf("%q is not true or false", text)
	}
	return at%2 == 1, nil
}

func (k *Key) setNumber(v reflect.Value, text string) error {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsInf(number, 0) || math.IsNaN(number):
		return errors.New("must be a finite number")
	case k.Is("positive") && number <= 0:
		return &Invalid{"must be above 0", "for no cap, remove the key"}
	case number < 0:
		return errors.New("must not be negative")
	}
	v.SetFloat(number)
	return nil
}

func (k *Key) setInteger(v reflect.Value, text string) error {
	number, err := k.parseInteger(text)
	if err != nil {
		return err
	}
	if k.Min != "" {
		if least, _ := k.parseInteger(k.Min); number < least {
			return fmt.Errorf("must be at least %s, not %s", k.Min, text)
		}
	}
	if k.Max != "" {
		if most, _ := k.parseInteger(k.Max); number > most {
			return fmt.Errorf("must be at most %s, not %s", k.Max, text)
		}
	}
	if k.Form == Seconds {
		number *= int64(time.Second)
	}
	v.SetInt(number)
	return nil
}

func (k *Key) parseInteger(text string) (int64, error) {
	digits, marked := strings.TrimSpace(text), true
	switch k.Form {
	case Duration:
		d, err := ParseDuration(text)
		return int64(d), err
	case Size:
		return ParseSize(text)
	case Percent:
		digits, marked = strings.CutSuffix(digits, "%")
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !marked {
		_, wanted := k.Form.written()
		return 0, fmt.Errorf("%q is not %s", text, wanted)
	}
	return number, nil
}

// Format writes one value of the key as a user would.
func (k *Key) Format(v reflect.Value) string {
	switch k.Form {
	case Duration:
		return schedule.FormatDuration(time.Duration(v.Int()))
	case Size:
		return FormatSize(v.Int())
	case Bool:
		v = reflect.Indirect(v)
	}
	return fmt.Sprint(v.Interface())
}
