package api

// ProtoVersion is the control protocol. Only a different major number is refused.
const ProtoVersion = "1.0"

// SchemaVersion is stamped on every JSON object that the CLI prints.
const SchemaVersion = 1

// version is stamped from git by the Makefile.
var version = "dev"

// Version is this build.
func Version() string { return version }
