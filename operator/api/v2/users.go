package v2

// The keys of a user's Secret.
const (
	UserNameKey     = "CONSOLE_ACCESS_KEY"
	UserPasswordKey = "CONSOLE_SECRET_KEY"
)
