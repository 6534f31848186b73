/* The words that the guard and the evaluator share. */
#pragma once

/* In order of strength, with what the sensor does about each. */
enum effect {
    EFFECT_ALLOW,
    EFFECT_NOTIFY, /* record a Verdict, and go on */
    EFFECT_ASK,    /* record a Verdict and hold the act. Yes: guard_approve, then judge it again */
    EFFECT_BLOCK,  /* record a Verdict, and fail the act with EPERM and `denied` */
    EFFECT_KILL,   /* the same, and SIGKILL the process */
};

enum { ACCESS_READ = 1, ACCESS_WRITE = 2 };
