package operator

import (
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/scrape"
)

// features lists what the operator does at the edge of a tenant, in order.
var features = []feature{
	kesFeature,
	{condition: v2.ConditionUsersReady, wanted: hasUsers, run: (*pass).keepUsers, remove: (*pass).forgetUsers},
	{condition: v2.ConditionBucketsReady, wanted: hasBuckets, run: (*pass).keepBuckets, remove: (*pass).forgetBuckets},
	{condition: v2.ConditionBucketDNSReady, wanted: (*v2.Tenant).BucketDNS, run: (*pass).keepBucketDNS, remove: (*pass).removeBucketDNS},
	{condition: scrape.Condition, wanted: (*v2.Tenant).WantsPrometheusOperator, run: (*pass).keepScraped, remove: (*pass).stopScraping, advisory: true},
}
