package systemd

import "github.com/coreos/go-systemd/v22/journal"

// Priority is a syslog level.
type Priority = journal.Priority

// The levels that we write.
const (
	PriorityError   = journal.PriErr
	PriorityWarning = journal.PriWarning
	PriorityNotice  = journal.PriNotice
	PriorityInfo    = journal.PriInfo
)

// Journal writes to journald. A nil Journal writes nothing.
type Journal struct{}

// OpenJournal returns nil where no journald listens.
func OpenJournal() *Journal {
	if !journal.Enabled() {
		return nil
	}
	return &Journal{}
}

// Send writes one entry, and blocks while journald is behind. Field names are upper case;
// USER_UNIT files the entry under that unit for `journalctl --user -u`.
func (j *Journal) Send(message string, priority Priority, fields map[string]string) error {
	if j == nil {
		return nil
	}
	return journal.Send(message, priority, fields)
}
