-- The shop's tables and sample data, for both services. LangGraph adds its own tables at start-up.
CREATE EXTENSION pgcrypto;

CREATE TABLE users (
    name text PRIMARY KEY,
    email text NOT NULL,
    password_hash text NOT NULL,
    is_supervisor boolean NOT NULL
);

CREATE TABLE orders (
    id text PRIMARY KEY,
    customer text NOT NULL REFERENCES users,
    cents integer NOT NULL,
    payment_intent text NOT NULL,
    status text NOT NULL CHECK (status IN ('paid', 'disputed', 'refunding', 'refunded')),
    -- The approval under which its refund began.
    approval text
);

CREATE TABLE refunds (
    stripe_id text PRIMARY KEY,
    order_id text NOT NULL REFERENCES orders,
    cents integer NOT NULL,
    mail text NOT NULL DEFAULT 'unsent' CHECK (mail IN ('unsent', 'sending', 'sent'))
);

-- Only the careful service uses the next two.
CREATE TABLE turns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer text NOT NULL REFERENCES users,
    case_id text NOT NULL,
    request_id text NOT NULL,
    question text NOT NULL,
    answer text,
    UNIQUE (customer, case_id, request_id)
);

CREATE TABLE approvals (
    id text PRIMARY KEY DEFAULT 'apr_' || encode(gen_random_bytes(12), 'hex'),
    turn_id bigint NOT NULL REFERENCES turns,
    order_id text NOT NULL REFERENCES orders,
    approved boolean,
    decided_by text REFERENCES users,
    UNIQUE (turn_id, order_id)
);

INSERT INTO users VALUES
    ('ann', 'ann@example.test', crypt('demo', gen_salt('bf')), false),
    ('bob', 'bob@example.test', crypt('demo', gen_salt('bf')), false),
    ('sue', 'sue@example.test', crypt('demo', gen_salt('bf')), true);

INSERT INTO orders VALUES ('A-1042', 'ann', 4200, 'pi_1042', 'paid');
