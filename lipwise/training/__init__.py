"""Training and enrolment."""
