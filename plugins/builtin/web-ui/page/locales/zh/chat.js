// The Chinese for the conversation.

/** @type {Dictionary<string>} */
export default {};
