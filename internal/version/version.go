// Package version names the release that a program belongs to.
package version

// Version is set by "make release", through the linker.
var Version = "dev"
