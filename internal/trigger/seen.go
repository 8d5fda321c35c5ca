package trigger

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

const (
	seenFor = 24 * time.Hour
	// seenLimit holds a whole day of one source at the default rate limit.
	seenLimit = 100_000

	seenFile    = "seen.json"
	seenVersion = 1
	keySize     = 12
	entrySize   = keySize + 4
)

// deliveryKey is the start of a delivery id's SHA-256.
type deliveryKey [keySize]byte

func keyOf(deliveryID string) deliveryKey {
	sum := sha256.Sum256([]byte(deliveryID))
	return deliveryKey(sum[:keySize])
}

// seenIDs remembers one source's deliveries.
type seenIDs struct {
	at  map[deliveryKey]uint32
	log []byte // oldest first: a key, then big-endian Unix seconds
}

func splitEntry(entry []byte) (deliveryKey, uint32) {
	return deliveryKey(entry[:keySize]), binary.BigEndian.Uint32(entry[keySize:])
}

func expired(at uint32) bool { return time.Since(time.Unix(int64(at), 0)) > seenFor }

func (s *seenIDs) trim() {
	for len(s.log) > 0 {
		key, at := splitEntry(s.log)
		if len(s.log) <= seenLimit*entrySize && !expired(at) {
			return
		}
		if s.at[key] == at {
			delete(s.at, key)
		}
		s.log = s.log[entrySize:]
	}
}

// seenTable is the deliveries of every source.
type seenTable map[string]*seenIDs

func (t seenTable) has(source string, key deliveryKey) bool {
	if t[source] == nil {
		return false
	}
	at, ok := t[source].at[key]
	return ok && !expired(at)
}

func (t seenTable) add(source string, key deliveryKey, at uint32) {
	s := t[source]
	if s == nil {
		s = &seenIDs{at: map[deliveryKey]uint32{}}
		t[source] = s
	}
	s.at[key] = at
	s.log = binary.BigEndian.AppendUint32(append(s.log, key[:]...), at)
	s.trim()
}

// seenSnapshot keeps deliveries known after their segment is deleted.
type seenSnapshot struct {
	Version int               `json:"version"`
	Through int64             `json:"through"` // records up to this sequence number are included
	Sources map[string][]byte `json:"sources"`
}

func (t seenTable) snapshot(through int64) seenSnapshot {
	snapshot := seenSnapshot{Version: seenVersion, Through: through, Sources: map[string][]byte{}}
	for source, s := range t {
		if s.trim(); len(s.log) == 0 {
			delete(t, source)
		} else {
			snapshot.Sources[source] = s.log // only ever appended to, so safe to share
		}
	}
	return snapshot
}

var errDamaged = errors.New("damaged")

func (t seenTable) load(path string) (through int64, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var snapshot seenSnapshot
	err = json.Unmarshal(data, &snapshot)
	if snapshot.Version > seenVersion {
		return 0, newerFormat(path)
	}
	if err != nil {
		return 0, fmt.Errorf("%s is %w: %w", path, errDamaged, err)
	}
	for source, log := range snapshot.Sources {
		for entry := range slices.Chunk(log[:len(log)-len(log)%entrySize], entrySize) {
			key, at := splitEntry(entry)
			t.add(source, key, at)
		}
	}
	return snapshot.Through, nil
}
