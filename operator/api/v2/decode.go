package v2

import "lockstep.local/lockstep/operator/api/decode"

// UnmarshalJSON sets Undecodable where it would otherwise fail, and with it every list and watch of tenants.
func (t *Tenant) UnmarshalJSON(data []byte) (err error) {
	type plain Tenant
	t.Undecodable, err = decode.Object(data, (*plain)(t))
	return err
}
