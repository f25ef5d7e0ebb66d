package operator

// features lists what the operator does at the edge of a tenant, in order.
var features = []feature{}
