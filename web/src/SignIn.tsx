import { useState } from "react";
import { signIn } from "./api";
import { Card } from "./ui/Card";

export function SignIn() {
  const [user, setUser] = useState("");
  const [secret, setSecret] = useState("");
  return (
    <Card title="Sign in" className="sign-in">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          signIn(secret, user);
        }}
      >
        <p className="muted">
          Open the link that <code>sudo underspan dashboard</code> prints, or give the credentials of the api extension's authenticator if
          it has one. They stay in this tab.
        </p>
        <label>
          Token or password
          <input
            type="password"
            required
            autoFocus
            autoComplete="current-password"
            value={secret}
            onChange={(e) => setSecret(e.target.value)}
          />
        </label>
        <label>
          User, for a password
          <input autoComplete="username" value={user} onChange={(e) => setUser(e.target.value)} />
        </label>
        <button className="button primary">Sign in</button>
      </form>
    </Card>
  );
}
