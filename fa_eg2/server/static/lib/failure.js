/** An error shown to the user. `code` is a server error code or a key of i18n/messages.js. */
export class Failure extends Error {
  constructor(code, detail = "", values = {}) {
    super(detail);
    Object.assign(this, { code, detail, values });
  }
}

/** Convert any error to a notice. An unexpected error keeps its message as the detail. */
export const toNotice = (error) => (error instanceof Failure ? error : new Failure("failed", error?.message));
