package guard

import "testing"

func TestReleases(t *testing.T) {
	for _, c := range []struct {
		ran, wanted, env string
		refused          bool
	}{
		{ran: "2024-12-18", wanted: "2025-01-20"},
		{ran: "2025-01-20", wanted: "2024-12-18", refused: true},
		{ran: "2025-01-18", wanted: "2025-01-17", refused: true},
		{ran: "2025-10-15", wanted: "2025-01-18"},
		{ran: "2024-12-18", wanted: "2024-04-28"},
		{ran: "2024-12-18", wanted: "2024-04-28", env: "KMS_SECRET_KEY=" + keyOne, refused: true},
		{ran: "2024-12-18", wanted: "2024-02-06", refused: true},
		{ran: "2026-08-01", wanted: "2026-03-01", refused: true},
		{ran: "2026-03-01", wanted: "2026-08-01"},
		{ran: "2025-01-20", wanted: "unknown", refused: true},
		{ran: "unknown", wanted: "unknown", refused: true},
		{ran: "unknown", wanted: "2024-12-18", refused: true},
		{ran: "", wanted: "2024-12-18", refused: true},
		{ran: "", wanted: "2025-01-20"},
	} {
		j, what := judgeOf(c.env), c.ran+" to "+c.wanted
		expect(t, what+" on blank drives", refusals(j.Release(Server{"new", c.wanted})), "")
		j.LearnRelease(Server{"old", c.ran})
		expect(t, what, refusals(j.Release(Server{"new", c.wanted})) != "", c.refused)
		expect(t, c.ran+" again", refusals(j.Release(Server{"old", c.ran})), "")
	}
}

func TestTheNewestReleaseCountsUntilItIsGivenUp(t *testing.T) {
	j, december, january := judgeOf(""), Server{"a", "2024-12-18"}, Server{"b", "2025-01-20"}
	j.LearnRelease(january)
	j.LearnRelease(december)
	losses := j.Release(december)
	expect(t, "after an older one ran without consent", refusals(losses), "release")
	j.Consents = losses[0].Consent
	expect(t, "a still older one", refusals(j.Release(Server{"a", "2024-02-06"})), "release")
	j.LearnRelease(december)
	expect(t, "losses once it is given up", len(j.Release(december)), 0)
	j.LearnRelease(january)
	expect(t, "the same downgrade again", refusals(j.Release(december)), "release")
}

func TestAProposedReleaseIsKnownWithoutThePods(t *testing.T) {
	j := judgeOf("")
	j.LearnRelease(Server{"a", "2024-12-18"})
	j.Memory.Proposed = Server{"b", "2025-01-20"}
	j.LearnRelease(Server{Image: "b"})
	expect(t, "the newest", j.Memory.Newest, "2025-01-20")
}

func TestGuess(t *testing.T) {
	j := judgeOf("")
	j.LearnRelease(Server{"minio:RELEASE.2020-01-01T00-00-00Z", "2024-12-18"})
	for image, want := range map[string]string{
		"minio:RELEASE.2020-01-01T00-00-00Z":                      "2024-12-18",
		"a:5000/minio:RELEASE.2025-01-20T14-49-07Z-cpuv1@sha256:": "2025-01-20",
		"minio:latest": "",
	} {
		expect(t, image, j.Memory.Guess(image), want)
	}
}
