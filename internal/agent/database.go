package agent

import (
	"errors"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// database describes an agent's SQLite store.
type database struct {
	file string
	// sessions selects id, parent id, time created, cost and time updated of the sessions in directory ?1 that were updated at or after ?2.
	sessions string
	// messages selects id, session id, time created and a JSON object of every message, last inserted first.
	messages string
	unit     time.Duration // of its times
	// message decodes a row, which may come again as it grows, and reports whether it is complete.
	message func(r *reader, db *connection, row *message) bool
	// settle runs after the messages have been read.
	settle func(r *reader, db *connection)
}

// rowCursor is a place in a table whose newest rows still change. It goes by time, because
// SQLite gives the ids of deleted rows out again.
type rowCursor struct {
	Floor int64               `json:"floor"` // older rows are done with
	Rows  map[string]*message `json:"rows,omitempty"`
}

type message struct {
	Created int64    `json:"created"`
	Done    bool     `json:"done,omitempty"`
	Told    []string `json:"told,omitempty"` // the parts that have been reported

	id, data string
}

// once reports whether this part of the message is new.
func (m *message) once(part string) bool {
	if slices.Contains(m.Told, part) {
		return false
	}
	m.Told = append(m.Told, part)
	return true
}

// connection is a read-only view of a store. The first error ends all its queries.
type connection struct {
	conn *sqlite3.Conn
	err  error
}

func connect(path string) *connection {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READONLY)
	if err != nil {
		return &connection{err: err}
	}
	// One transaction, so that messages and their parts agree.
	return &connection{conn: conn, err: errors.Join(conn.BusyTimeout(time.Second), conn.Exec("BEGIN"))}
}

func (c *connection) close() error {
	if c.conn == nil {
		return c.err
	}
	return errors.Join(c.err, c.conn.Close())
}

// rows runs a query that may take a text as ?1 and a number as ?2.
func (c *connection) rows(query, text string, number int64) iter.Seq[*sqlite3.Stmt] {
	return func(yield func(*sqlite3.Stmt) bool) {
		if c.err != nil {
			return
		}
		stmt, _, err := c.conn.Prepare(query)
		if c.err = err; err != nil {
			return
		}
		if stmt.BindCount() > 0 {
			c.err = stmt.BindText(1, text)
		}
		if c.err == nil && stmt.BindCount() > 1 {
			c.err = stmt.BindInt64(2, number)
		}
		for c.err == nil && stmt.Step() && yield(stmt) {
			continue
		}
		c.err = errors.Join(c.err, stmt.Err(), stmt.Close())
	}
}

func (d *database) stamp(at time.Time) int64 { return at.UnixMilli() / d.unit.Milliseconds() }

func (d *database) time(stamp int64) time.Time { return epoch(float64(stamp * d.unit.Milliseconds())) }

func (d *database) locate(s *search) {
	path := filepath.Join(s.store, d.file)
	s.watch(s.store, d.file)
	if !exists(path) {
		return
	}
	since := d.stamp(s.t.rules.since)
	for row := range s.t.connection(path).rows(d.sessions, s.workdir, d.stamp(s.since)) {
		src := &source{Path: path, Session: row.ColumnText(0), Rows: rowCursor{Floor: since}, began: d.time(row.ColumnInt64(2))}
		if row.ColumnInt64(2) < since {
			src.Billed = row.ColumnFloat(3) // what earlier runs spent
		}
		// With times in whole seconds, the run before this one may seem to overlap it.
		if last, ok := s.t.observer.lastRead(src.Session); ok && d.stamp(last.at) == since {
			if row.ColumnInt64(4) <= d.stamp(last.at) && src.Session != s.t.target.Session {
				continue
			}
			src.Billed = max(src.Billed, last.billed)
			src.Rows.Rows = map[string]*message{}
			for id, created := range last.rows {
				src.Rows.Rows[id] = &message{Created: created, Done: true}
			}
		}
		if parent := row.ColumnText(1); parent == "" {
			s.offer(src)
		} else if s.follows(parent) {
			src.Subagent = src.Session
			s.own(src)
		}
	}
}

// rowSlack allows for rows that are inserted out of the order of their times.
const rowSlack = 5 * time.Second

// read decodes the session's messages that are new or have not been completed.
func (d *database) read(f *fold, src *source, db *connection) {
	cursor, slack := &src.Rows, int64(rowSlack/d.unit)
	if cursor.Rows == nil {
		cursor.Rows = map[string]*message{}
	}
	var open []*message
	var newest int64
	for row := range db.rows(d.messages, "", 0) {
		created := row.ColumnInt64(2)
		if created < cursor.Floor-slack {
			break
		}
		if newest = max(newest, created); created < cursor.Floor || row.ColumnText(1) != src.Session {
			continue
		}
		id := row.ColumnText(0)
		if cursor.Rows[id] == nil {
			cursor.Rows[id] = &message{Created: created}
		}
		if m := cursor.Rows[id]; !m.Done {
			m.id, m.data = id, row.ColumnText(3)
			open = append(open, m)
		}
	}
	floor := newest - slack
	for _, m := range slices.Backward(open) {
		m.Done, m.data = d.message(f.reader(src, d.time(m.Created)), db, m) && db.err == nil, ""
		if !m.Done {
			floor = min(floor, m.Created)
		}
	}
	if db.err != nil {
		return
	}
	if d.settle != nil {
		d.settle(f.reader(src, time.Now()), db)
	}
	cursor.Floor = max(cursor.Floor, floor)
	maps.DeleteFunc(cursor.Rows, func(_ string, m *message) bool { return m.Created < cursor.Floor })
}
