import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { Gaptcha } from "./Gaptcha.tsx";

function ContactForm({ sitekey }: { sitekey?: string }) {
  const [token, setToken] = useState("");
  const [submitCount, setSubmitCount] = useState(0);
  const [responseText, setResponseText] = useState("");

  async function submitForm() {
    const body = new URLSearchParams({ "gaptcha-response": token });
    const response = await fetch("/", { method: "POST", body });
    setResponseText(await response.text());
    setSubmitCount(submitCount + 1); // Tokens are single-use.
  }

  return (
    <form action={submitForm}>
      <h1>Contact us</h1>
      <Gaptcha key={submitCount} sitekey={sitekey} action="contact" onToken={setToken} />
      <p>
        <button disabled={!token}>Send</button> <output>{responseText}</output>
      </p>
    </form>
  );
}

const root = document.getElementById("root") as HTMLElement;
createRoot(root).render(
  <StrictMode>
    <ContactForm sitekey={root.dataset.sitekey} />
  </StrictMode>,
);
