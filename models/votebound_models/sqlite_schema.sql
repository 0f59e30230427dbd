-- Written from the migrations by `python -m tests.fixtures.make_database`.
CREATE TABLE vb_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT vb_version_pkc PRIMARY KEY (version_num)
);
CREATE TABLE vb_identity (
	token TEXT NOT NULL,
	PRIMARY KEY (token)
);
CREATE TABLE vb_run (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	kind TEXT NOT NULL,
	settings TEXT NOT NULL,
	version TEXT NOT NULL,
	submitted TEXT NOT NULL,
	job_size BIGINT,
	fingerprint TEXT, job_timeout DOUBLE DEFAULT '3600' NOT NULL, worker_version TEXT,
	CONSTRAINT vb_run_kind CHECK (kind IN ('select', 'study'))
);
CREATE TABLE vb_input (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	run_id BIGINT NOT NULL,
	fingerprint TEXT NOT NULL,
	potential DOUBLE,
	data BLOB NOT NULL,
	FOREIGN KEY(run_id) REFERENCES vb_run (id) ON DELETE CASCADE
);
CREATE INDEX ix_vb_input_run_id ON vb_input (run_id);
CREATE TABLE vb_task (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	run_id BIGINT NOT NULL,
	input_id BIGINT,
	token TEXT NOT NULL,
	name TEXT NOT NULL,
	settings TEXT NOT NULL,
	status TEXT NOT NULL,
	step INTEGER DEFAULT '0' NOT NULL,
	bad_input BOOLEAN DEFAULT 0 NOT NULL,
	ended_at DOUBLE,
	worst_case_error DOUBLE,
	certified_error DOUBLE,
	confidence DOUBLE,
	audit_rows INTEGER,
	audit_errors INTEGER,
	lps_solved BIGINT,
	trial TEXT,
	search TEXT,
	error TEXT,
	method TEXT,
	committee TEXT,
	flipped TEXT,
	notes TEXT,
	result TEXT, best_committee TEXT, by_class TEXT, frontier TEXT, cost DOUBLE, items INTEGER, labelers INTEGER, gold_rows INTEGER, verdict TEXT, seconds DOUBLE,
	CONSTRAINT vb_task_status CHECK (status IN ('submitting', 'running', 'done', 'failed', 'cancelled')),
	CONSTRAINT vb_task_error CHECK ((status = 'failed') = (error IS NOT NULL)),
	FOREIGN KEY(run_id) REFERENCES vb_run (id) ON DELETE CASCADE,
	FOREIGN KEY(input_id) REFERENCES vb_input (id) ON DELETE CASCADE
);
CREATE INDEX ix_vb_task_input_id ON vb_task (input_id);
CREATE INDEX vb_task_by_run ON vb_task (run_id, status);
CREATE INDEX vb_task_by_status ON vb_task (status, id);
CREATE TABLE vb_plan (
	task_id BIGINT NOT NULL,
	data BLOB NOT NULL,
	PRIMARY KEY (task_id),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE TABLE vb_job (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	run_id BIGINT NOT NULL,
	task_id BIGINT NOT NULL,
	step INTEGER NOT NULL,
	part INTEGER NOT NULL,
	stage TEXT NOT NULL,
	status TEXT DEFAULT 'pending' NOT NULL,
	attempts INTEGER DEFAULT '0' NOT NULL,
	bad_input BOOLEAN DEFAULT 0 NOT NULL,
	lease_ends DOUBLE,
	ended_at DOUBLE,
	holder TEXT,
	error TEXT,
	payload TEXT,
	report TEXT, started_at DOUBLE, seconds DOUBLE,
	CONSTRAINT vb_job_status CHECK (status IN ('pending', 'running', 'done', 'failed', 'held')),
	CONSTRAINT vb_job_lease CHECK ((status = 'running') = (lease_ends IS NOT NULL)),
	CONSTRAINT vb_job_once UNIQUE (task_id, step, part),
	FOREIGN KEY(run_id) REFERENCES vb_run (id) ON DELETE CASCADE,
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE INDEX vb_job_by_status ON vb_job (status, task_id, id);
CREATE TABLE vb_slot (
	name TEXT NOT NULL,
	worker TEXT NOT NULL,
	run_id BIGINT,
	alive_until DOUBLE NOT NULL, version TEXT,
	PRIMARY KEY (name)
);
CREATE TABLE vb_candidate (
	task_id BIGINT NOT NULL,
	size INTEGER NOT NULL,
	base_codes TEXT NOT NULL,
	codes TEXT NOT NULL,
	base TEXT NOT NULL,
	committee TEXT NOT NULL,
	value DOUBLE,
	kept BOOLEAN DEFAULT 0 NOT NULL,
	PRIMARY KEY (task_id, size, base_codes, codes),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE vb_iteration (
	task_id BIGINT NOT NULL,
	size INTEGER NOT NULL,
	candidates BIGINT NOT NULL,
	lps_solved BIGINT NOT NULL,
	infeasible BIGINT NOT NULL,
	kept INTEGER NOT NULL,
	committee TEXT,
	value DOUBLE,
	PRIMARY KEY (task_id, size),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE TABLE vb_member (
	task_id BIGINT NOT NULL,
	position INTEGER NOT NULL,
	labeler TEXT NOT NULL,
	flipped BOOLEAN NOT NULL,
	PRIMARY KEY (task_id, position),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE TABLE vb_score (
	task_id BIGINT NOT NULL,
	method TEXT NOT NULL,
	gold TEXT NOT NULL,
	seed BIGINT NOT NULL,
	gold_rows INTEGER,
	test_rows INTEGER,
	committee_size INTEGER,
	accuracy DOUBLE,
	worst_case_error DOUBLE,
	certified_error DOUBLE,
	estimator TEXT,
	note TEXT, cost DOUBLE, applies BOOLEAN DEFAULT 1 NOT NULL,
	PRIMARY KEY (task_id, method),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE VIEW members AS
        SELECT t.run_id AS run, t.name AS task, t.method, m.labeler,
               CASE WHEN m.flipped THEN 1 ELSE 0 END AS flipped, t.id AS task_id
        FROM vb_member m JOIN vb_task t ON t.id = m.task_id;
CREATE VIEW iterations AS
        SELECT t.run_id AS run, t.name AS task, (i.size - 1) / 2 AS iteration, i.size,
               i.committee, i.value AS worst_case_error, i.candidates, i.lps_solved,
               i.infeasible, i.kept, t.id AS task_id
        FROM vb_iteration i JOIN vb_task t ON t.id = i.task_id;
CREATE VIEW candidates AS
        SELECT t.run_id AS run, t.name AS task, (c.size - 1) / 2 AS iteration, c.size, c.base,
               c.committee, c.value AS worst_case_error,
               CASE WHEN c.value IS NULL THEN 'infeasible' ELSE 'solved' END AS status,
               CASE WHEN c.kept THEN 1 ELSE 0 END AS kept, t.id AS task_id
        FROM vb_candidate c JOIN vb_task t ON t.id = c.task_id;
CREATE TABLE vb_class (
	task_id BIGINT NOT NULL,
	position INTEGER NOT NULL,
	name TEXT NOT NULL,
	share DOUBLE,
	share_low DOUBLE,
	share_high DOUBLE,
	precision DOUBLE,
	precision_low DOUBLE,
	recall DOUBLE,
	recall_low DOUBLE,
	PRIMARY KEY (task_id, position),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE TABLE vb_frontier (
	task_id BIGINT NOT NULL,
	position INTEGER NOT NULL,
	cost DOUBLE NOT NULL,
	estimated_error DOUBLE NOT NULL,
	labelers TEXT NOT NULL,
	chosen BOOLEAN NOT NULL,
	PRIMARY KEY (task_id, position),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
);
CREATE INDEX vb_job_by_run ON vb_job (run_id);
CREATE INDEX vb_job_queue ON vb_job (status, run_id, task_id, id);
CREATE VIEW runs AS
        SELECT id AS run, kind, submitted, version, fingerprint, settings, job_timeout
        FROM vb_run;
CREATE VIEW scores AS
        SELECT t.run_id AS run, t.name AS task, s.method, s.estimator, s.gold, s.seed,
               s.gold_rows, s.test_rows, s.accuracy, s.worst_case_error, s.certified_error,
               s.committee_size, s.note, i.potential, t.id AS task_id, s.cost,
               CASE WHEN s.applies THEN 1 ELSE 0 END AS applies
        FROM vb_score s JOIN vb_task t ON t.id = s.task_id JOIN vb_input i ON i.id = t.input_id;
CREATE VIEW by_class AS
        SELECT t.run_id AS run, t.name AS task, c.name AS class, c.share, c.share_low,
               c.share_high, c.precision, c.precision_low, c.recall, c.recall_low,
               t.id AS task_id
        FROM vb_class c JOIN vb_task t ON t.id = c.task_id;
CREATE VIEW frontier AS
        SELECT t.run_id AS run, t.name AS task, f.cost, f.estimated_error, f.labelers,
               CASE WHEN f.chosen THEN 1 ELSE 0 END AS chosen, t.id AS task_id
        FROM vb_frontier f JOIN vb_task t ON t.id = f.task_id;
CREATE TABLE vb_labeler (
	task_id BIGINT NOT NULL,
	position INTEGER NOT NULL,
	labeler TEXT NOT NULL,
	coverage DOUBLE NOT NULL,
	"conflict" DOUBLE NOT NULL,
	gold_votes INTEGER NOT NULL,
	gold_errors INTEGER NOT NULL,
	error DOUBLE,
	error_low DOUBLE NOT NULL,
	error_high DOUBLE NOT NULL,
	weight DOUBLE,
	member BOOLEAN NOT NULL,
	PRIMARY KEY (task_id, position),
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE vb_label (
	task_id BIGINT NOT NULL,
	position INTEGER NOT NULL,
	id TEXT NOT NULL,
	prediction TEXT NOT NULL,
	source TEXT NOT NULL,
	probability DOUBLE
);
CREATE INDEX vb_label_by_id ON vb_label (task_id, id);
CREATE TABLE vb_check (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	task_id BIGINT,
	checked TEXT NOT NULL,
	week TEXT NOT NULL,
	rule_fingerprint TEXT NOT NULL,
	verdict TEXT NOT NULL,
	notes TEXT NOT NULL,
	rule TEXT,
	file TEXT,
	drifted TEXT,
	passed BOOLEAN NOT NULL,
	items INTEGER NOT NULL,
	audit_rows INTEGER NOT NULL,
	audit_errors INTEGER,
	confidence DOUBLE NOT NULL,
	certified_error DOUBLE,
	max_error DOUBLE,
	FOREIGN KEY(task_id) REFERENCES vb_task (id) ON DELETE SET NULL
);
CREATE INDEX ix_vb_check_task_id ON vb_check (task_id);
CREATE VIEW results AS
    SELECT t.run_id AS run, t.name AS task, t.status, t.error, t.method, t.committee,
           t.flipped, t.worst_case_error, t.certified_error, t.confidence, t.audit_rows,
           t.audit_errors, t.lps_solved, t.notes, i.fingerprint, t.id AS task_id,
           t.best_committee, t.by_class, t.cost, t.frontier,
           t.items, t.labelers, t.gold_rows, t.verdict, t.seconds
    FROM vb_task t LEFT JOIN vb_input i ON i.id = t.input_id;
CREATE VIEW labelers AS
        SELECT t.run_id AS run, t.name AS task, l.labeler, l.coverage, l.conflict, l.gold_votes,
               l.error, l.error_low, l.error_high, l.weight,
               CASE WHEN l.member THEN 1 ELSE 0 END AS member, t.id AS task_id, l.gold_errors
        FROM vb_labeler l JOIN vb_task t ON t.id = l.task_id WHERE t.status = 'done';
CREATE VIEW labels AS
        SELECT t.run_id AS run, t.name AS task, l.id, l.prediction, l.source, l.probability,
               t.id AS task_id, l.position
        FROM vb_label l JOIN vb_task t ON t.id = l.task_id WHERE t.status = 'done';
CREATE VIEW checks AS
        SELECT t.run_id AS run, t.name AS task, c.checked, c.week, c.rule, c.file, c.verdict,
               CASE WHEN c.passed THEN 1 ELSE 0 END AS passed, c.items, c.audit_rows,
               c.audit_errors, c.certified_error, c.confidence, c.max_error, c.drifted, c.notes,
               c.rule_fingerprint, c.task_id, c.id AS check_id
        FROM vb_check c LEFT JOIN vb_task t ON t.id = c.task_id;
INSERT INTO vb_version VALUES ('0003');
