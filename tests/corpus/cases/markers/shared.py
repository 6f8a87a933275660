from functools import partial

import handloom
from handloom import compose, job, uses_context

from ..context import Keyless, Tenant
from . import names

EXTRACTORS = (Tenant,)

task = job
module_task = handloom.job
nightly = job(cron=names.BAD_CRON)
impatient = partial(job, timeout="soon")
tenant = uses_context(*EXTRACTORS, required=True)
web = compose(tenant, uses_context(Tenant))
web_job = compose(task, web)
careless = compose(web_job, uses_context(Keyless))
